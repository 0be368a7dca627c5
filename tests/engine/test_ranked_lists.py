from math import isnan

import numpy as np
import pytest
from engine_support import features, state, taught, visit

from recommender.logs import iter_sessions
from recommender.model import Model
from recommender.recipe import PUBLISHED
from recommender.session import advance
from schemas.lists import CAUSES, NO_ANCHOR
from schemas.products import Product
from schemas.sessions import Session


@pytest.fixture(scope="module")
def model(model_folder):
    return Model.load(model_folder)


@pytest.fixture(scope="module")
def sessions(shop):
    return [
        request.session
        for events in iter_sessions(shop.events[:1500])
        for request in advance(Session(), events)
    ]


@pytest.mark.parametrize("blend", [False, True])
def test_rankings_are_distinct_ordered_and_free_of_purchases(model, sessions, blend):
    rankings = model.rank(sessions, blend=blend)
    assert any(ranking.bought for ranking in rankings)
    for ranking in rankings:
        assert len(set(ranking.products)) == len(ranking.scores) == len(ranking.causes) == 100
        assert ranking.scores == sorted(ranking.scores, reverse=True)
        assert not set(ranking.bought) & set(ranking.products)
        assert all(anchor == NO_ANCHOR or anchor < len(ranking.seen) for anchor in ranking.anchors)


def test_a_session_ranks_the_same_alone_and_in_a_batch(model, sessions):
    assert model.rank(sessions[:100]) == [model.rank([session])[0] for session in sessions[:100]]


def test_served_scores_are_lightgbms_own(model, sessions):
    matrix = model.score(sessions[:30]).features
    assert np.isnan(matrix).any()
    for head in model.ranker.heads:
        np.testing.assert_allclose(head.predict(matrix), head.booster.predict(matrix.T), atol=1e-4)


def test_a_product_that_the_model_never_saw_leads_its_list(model):
    rankings = model.rank([state(visit("unknown")), state(visit("other-unknown"))])
    assert [ranking.products[0] for ranking in rankings] == ["unknown", "other-unknown"]
    assert CAUSES[rankings[0].causes[0]] == "seen"


def test_a_long_session_gets_mostly_new_products(model):
    seen = model.popular(30)
    (ranking,) = model.rank([state(visit(*seen))])
    assert [product in seen for product in ranking.products[:20]] == [True] * 4 + [False] * 16


def test_a_purchase_stays_out_after_it_has_left_the_window(model):
    best = model.popular(1)[0]
    assert best not in model.rank([state(visit(f"purchase {best}", *["unknown"] * 60))])[0].products


def test_ties_break_by_sku():
    model = taught(["C"], ["B"], ["D"], recipe=PUBLISHED)
    assert model.rank([state(visit("A"))])[0].products == ["A", "B", "C", "D"]


def test_a_reason_names_the_product_that_led_there():
    (ranking,) = taught(["A", "from-A"], ["B", "from-B"]).rank([state(visit("A", "B"))])
    led = {
        name: ranking.seen[at]
        for name, at in zip(ranking.products, ranking.anchors, strict=True)
        if at != NO_ANCHOR
    }
    assert led == {"from-A": "A", "from-B": "B"}


def test_a_new_product_with_only_a_title_gets_a_place(model_folder):
    model = Model.load(model_folder)
    viewed = next(product for product in model.catalog.values() if not product.group_id)
    model.upsert([Product("new", title=viewed.title + " Special")])
    assert "new" in model.rank([state(visit(viewed.sku))])[0].products[:20]


def test_an_earlier_searchs_best_matches_end_the_list():
    zebras = [Product(f"z{n}", title="Zebra") for n in range(3)]
    model = taught(*[["A", f"p{n}"] for n in range(60)] * 3, catalog=zebras)
    assert model.rank([state(visit("search zebra", "A"))])[0].products[17:20] == ["z0", "z1", "z2"]


def test_a_catalog_may_begin_with_two_products():
    vectors = np.random.default_rng(0).normal(size=(3000, 4)).tolist()
    products = [Product(str(n), price=n, image_vector=tuple(vector)) for n, vector in enumerate(vectors)]
    model = taught(catalog=products[:2])
    model.upsert(products[2:])
    shelf = model.index.shelf
    assert np.bincount(shelf.facts["decile"])[1:].tolist() == [300] * 10
    assert shelf.spaces["image"].members.heads["size"].sum() == 3000
    assert shelf.spaces["image"].members.heads["size"].max() < 300


def test_a_logged_sku_that_joins_a_group_is_saved_as_its_variant(tmp_path):
    model, variant = taught(["X", "A"]), Product("A", "G", available=False)
    model.upsert([variant, Product("B", "G")])
    model.upsert([Product("G", available=False)])
    model.save(tmp_path / "model")
    assert Model.load(tmp_path / "model").catalog["A"] == variant
    assert "G" in model.rank([state(visit("X"))])[0].products


def test_a_group_is_out_once_every_variant_is():
    model = taught(["B", "A-S"], catalog=[Product("A-S", "A"), Product("A-M", "A")])
    listed = []
    for sku, available in (("A-S", False), ("A-M", False), ("A-S", True)):
        model.upsert([Product(sku, "A", available=available)])
        listed.append("A" in model.rank([state(visit("B"))])[0].products)
    assert listed == [True, False, True]


def test_features_of_the_session_and_the_catalog():
    catalog = [
        Product("A", category="home/kitchen/mugs", price=10, description_vector=(1, 0)),
        Product("B", category="home/kitchen", price=90, description_vector=(0, 1)),
        Product("C"),
    ]
    events = [*visit("cart B", "remove B", gap=0), *visit("B", "A", "cart A", "A")]
    found = features(taught(catalog=catalog), state(events))
    own = (
        "own_views",
        "own_view_age",
        "own_cart",
        "own_cart_age",
        "session_adds",
        "session_products",
        "session_duration",
    )
    assert [found["A"][name] for name in own] == [2, 0, 1, 10, 2, 2, 30]
    assert isnan(found["B"]["own_cart"])  # Added and removed in one block.
    assert found["B"]["category_prefix"] == pytest.approx(2 / 3)
    assert (found["B"]["category_match"], found["B"]["price_decile_step"]) == (0, 9)
    assert found["B"]["description_to_latest"] == 0
    assert isnan(found["C"]["description_to_latest"])  # A missing vector is not a zero cosine.
    assert found["C"]["quality"] == 0.5


def test_an_explanation_agrees_with_the_ranking(model, sessions):
    (explanation,), (ranking,) = model.explain(sessions[:1]), model.rank(sessions[:1])
    assert [candidate.product for candidate in explanation.candidates[:100]] == ranking.products
    assert explanation.candidates[0].sources["recent"] == 1
    assert set(explanation.candidates[1].contributions) <= set(model.features.names)
    assert explanation.funnel["filled with popular"] == len(explanation.candidates)
