from dataclasses import replace

import numpy as np
import pytest
from engine_support import START, proposed, state, taught, visit

from recommender.generate import generate_shop
from recommender.logs import iter_products, iter_sessions
from recommender.model import Model
from recommender.recipe import DEFAULT, PUBLISHED
from recommender.scored import unpack
from recommender.session import advance
from schemas.events import Event
from schemas.products import Product
from schemas.sessions import Session

each_source = pytest.mark.parametrize("source", DEFAULT.sources, ids=lambda source: source.name)


@pytest.fixture(scope="module")
def everything():
    """A model with something for every source, and requests from its log."""
    log, model = generate_shop(sessions=600, products=150, vectors=True), Model()
    products = list(iter_products(log.catalog))
    for product in products[::4]:
        product.description_vector = None
    model.upsert(products, live=False)
    model.apply(model.summarise(log.events))
    model.upsert([Product(f"new {product.sku}", title=product.title) for product in products[::5]])
    requests = [request for events in iter_sessions(log.events) for request in advance(Session(), events)]
    return model, [request.session for request in requests[:: len(requests) // 200]]


def found(model, sessions, source):
    offsets, items = model.score(sessions).candidates.visits.proposed[source.name]
    return np.split(items, offsets[1:-1])


@each_source
def test_a_source_gives_distinct_products_with_its_best_first(everything, source):
    each = found(*everything, source)
    assert sum(map(len, each))
    for items in each:
        ids, scores = unpack(items)
        assert len(set(ids)) == len(ids)
        assert np.isfinite(scores).all()
        assert items[: source.quota].tolist() == sorted(items, reverse=True)[: source.quota]


@each_source
def test_a_source_answers_the_same_in_any_batch(everything, source):
    model, sessions = everything
    together = found(model, sessions, source)
    for at in range(0, len(sessions), 20):
        assert found(model, [sessions[at]], source)[0].tolist() == together[at].tolist()


@each_source
def test_a_source_of_an_empty_model_invents_nothing(everything, source):
    assert source.name == "recent" or not any(map(len, found(Model(), everything[1][:20], source)))


@pytest.mark.parametrize(
    ("source", "asked", "expected"),
    [
        ("next", ["tent"], "mat"),
        ("previous", ["mat"], "tent"),
        ("cart", ["tent"], "stove"),
        ("purchase", ["tent"], "lamp"),
        ("page", ["page /sale", "other"], "mug"),
    ],
)
def test_graphs_find_what_was_planted(source, asked, expected):
    model = taught(
        *[["tent", "mat"], ["tent", "cart stove"], ["page /sale", "mug"], ["tent", "mat"]] * 2,
        ["tent", "purchase lamp"],
    )
    assert next(iter(proposed(model, source, state(visit(*asked))))) == expected


def test_hops_reach_what_no_session_joined():
    model = taught(["A", "B"], ["B", "C"], ["C", "D"])
    reached = [
        set(proposed(model, source, state(visit("A")))) for source in ("together", "second_hop", "third_hop")
    ]
    assert reached == [{"B"}, {"A", "C"}, {"B", "D"}]


def test_neighbours_prefer_the_session_that_shares_most():
    scores = proposed(
        taught(["A", "B", "both"], ["A", "X", "one"], ["B", "Y", "other"]),
        "neighbours",
        state(visit("A", "B")),
    )
    assert scores["both"] > scores["one"] + scores["other"]


TITLES = [
    "Trail Backpack",
    "Crème brûlée torch",
    "Красный чайник",
    "不锈钢保温杯",
    "กระเป๋าเดินทาง",
    "हरी चाय",
    "Straßenkarte",
]


@pytest.mark.parametrize(
    ("query", "title"),
    list(
        zip(
            ["BACKPACKS", "creme brulee", "чайники", "保温杯", "กระเป๋า", "चाय", "strassenkarte"],
            TITLES,
            strict=True,
        )
    ),
)
def test_a_query_matches_titles_in_any_language(query, title):
    model = taught(catalog=[Product(each, title=each) for each in TITLES])
    assert model.rank([state(visit("other", f"search {query}"))])[0].products[0] == title


def test_only_the_latest_search_counts_and_only_for_ten_minutes():
    model = taught(catalog=[Product("hat", title="Hat"), Product("mug", title="Mug")])
    assert list(proposed(model, "search", state(visit("search hat", "A", gap=600_000)))) == ["hat"]
    assert not proposed(model, "search", state(visit("search hat", "A", gap=600_001)))
    assert not proposed(model, "search", state(visit("search hat", "search nonsense", "A")))


@pytest.mark.parametrize(
    ("vector", "expected"), [((0.0, 3.0), "mug"), ((0.0, 0.0), "hat"), ((1.0, 2.0, 3.0), "hat")]
)
def test_a_usable_query_vector_takes_precedence(vector, expected):
    catalog = [
        Product("hat", title="Hat", description_vector=(1, 0)),
        Product("mug", description_vector=(0, 1)),
    ]
    search = Event("s", START - 1, "search", query="hat", query_vector=vector)
    assert next(iter(proposed(taught(catalog=catalog), "search", state([search, *visit("A")])))) == expected


@pytest.mark.parametrize(
    ("recipe", "least_recall"), [(PUBLISHED, 1.0), (DEFAULT, 0.8)], ids=["published", "default"]
)
def test_vectors_find_the_nearest_by_exact_cosine(recipe, least_recall):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(3000, 12)) + 1.5 * random.normal(size=(30, 12)).repeat(100, axis=0)
    model = taught(
        catalog=[Product(str(n), image_vector=tuple(v)) for n, v in enumerate(vectors)], recipe=recipe
    )
    cosines = vectors @ vectors[0] / np.linalg.norm(vectors, axis=1) / np.linalg.norm(vectors[0])
    scores = proposed(model, "image", state(visit("0")))
    assert scores == pytest.approx({sku: cosines[int(sku)] for sku in scores}, abs=1e-5)
    assert np.isin(np.argsort(-cosines)[:30].astype(str), list(scores)[:30]).mean() >= least_recall
    assert not proposed(model, "description", state(visit("0")))


def test_supplied_vectors_take_precedence_over_words_where_both_products_have_one():
    model = taught(
        catalog=[
            Product("hat", title="Wool hat", description_vector=(1, 0)),
            Product("namesake", title="Wool hat", description_vector=(0, 1)),
            Product("cap", title="Cap", description_vector=(1, 0.1)),
            Product("plain", title="Wool hat"),
        ]
    )
    assert list(proposed(model, "text", state(visit("hat")))) == ["plain"]
    assert list(proposed(model, "description", state(visit("hat")))) == ["hat", "cap", "namesake"]
    assert set(proposed(model, "text", state(visit("plain")))) == {"hat", "namesake", "plain"}


def test_a_changed_title_replaces_the_old_one():
    model = taught(catalog=[Product("A", title="Hat")])
    model.upsert([Product("A", title="Mug")])
    assert [
        list(proposed(model, "search", state(visit("B", f"search {query}")))) for query in ("hat", "mug")
    ] == [[], ["A"]]


def test_products_beside_one_are_of_its_category_and_nearest_in_price_or_sku():
    prices = {"ink-1": 10, "ink-2": 90, "ink-3": None, "ink-4": 50, "ink-5": 12}
    catalog = [Product(sku, category="Ink", price=price) for sku, price in prices.items()]
    model = taught(catalog=[*catalog, Product("ink-6", category="Pens", price=10), Product("ink-7")])
    assert list(proposed(model, "near_price", state(visit("ink-6", "ink-1")))) == ["ink-5", "ink-4", "ink-2"]
    assert list(proposed(model, "near_sku", state(visit("ink-5")))) == ["ink-4", "ink-3", "ink-2", "ink-1"]
    for source, sku in (("near_price", "ink-3"), ("near_sku", "ink-7"), ("near_sku", "unknown")):
        assert not proposed(model, source, state(visit(sku)))


def test_a_recipe_with_more_sources_than_a_candidate_can_record_is_refused():
    with pytest.raises(ValueError, match="at most 32 sources"):
        replace(DEFAULT, sources=DEFAULT.sources * 2)
