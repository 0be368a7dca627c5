import random
import re

import numpy as np
import polars as pl
import pytest
from learning_support import NOW, after, frame, order, sums, views, visit

from recommender import refresh
from recommender.admission import VISITOR_EVENTS
from recommender.index.popularity import COLUMN
from recommender.logs import events_frame, iter_products
from recommender.model import Model
from recommender.refresh import Refresher
from schemas.events import DAY_MS, EVENT_TYPES, Event
from schemas.products import Product
from schemas.visitors import MARK_SECONDS, NETWORK, new_session_id

PUBLIC = "93.184.216.34"


@pytest.fixture
def model(model_folder):
    return Model.load(model_folder)


def learn(model, *batches):
    refresher = Refresher(model)
    for batch in batches:
        refresher.learn(frame(batch), NOW)
    return refresher


def random_events(rng):
    return [
        Event(
            f"s{session}",
            NOW + 1000 * rng.randrange(6),
            rng.choice(["view", "view", "cart", "purchase"]),
            sku,
        )
        for session in range(12)
        for sku in rng.choices("ABCDEFGHIJKLMNOP", k=rng.randint(1, 5))
    ]


@pytest.mark.parametrize("seed", range(5))
def test_batches_order_and_repeats_change_nothing(seed):
    rng = random.Random(seed)
    events = random_events(rng)
    learn(at_once := Model(), events)
    mixed = rng.sample(events * 2, 2 * len(events))
    learn(piecemeal := Model(), *(mixed[at : at + 9] for at in range(0, len(mixed), 9)))
    assert len(sums(at_once)) > 50
    assert sums(piecemeal) == pytest.approx(sums(at_once), abs=1e-4)


def test_ordinary_sessions_teach_what_training_would():
    events = [event for n in range(3) for event in order(f"s{n}", "A", "B", "C")]
    trained = Model()
    trained.apply(trained.summarise(events_frame(events)))
    learn(refreshed := Model(), *([event] for event in events))
    assert sums(refreshed) == pytest.approx(sums(trained), abs=1e-4)


def test_a_redelivery_makes_no_delta_even_after_a_restart(model):
    events = order("a", "P0001", "P0003")
    assert learn(model, events).learn(frame(events), NOW) is None
    restarted = Refresher(model)
    restarted.recall(frame(events), NOW)
    assert restarted.learn(frame(events), NOW) is None


def test_the_training_log_and_seeded_histories_are_not_learnt_again(model, shop):
    assert Refresher(model).learn(shop.events.head(3000), NOW) is None
    assert Refresher(model).learn(frame(order("a", "P0001", source="history")), NOW) is None


def test_a_delta_holds_only_what_is_new(model):
    refresher = learn(model, [event for n in range(200) for event in visit(f"s{n}", "P0001", "P0003")])
    delta = refresher.learn(frame(visit("s7", "P0004", at=NOW + 5000)), NOW)
    assert delta.products == ["P0001", "P0003", "P0004"]
    assert len(delta.owners) == len(delta.retracted) == 8


def test_a_new_pair_is_recommended_and_history_is_kept(model):
    [before] = after(model, "P0001")
    learn(model, order("a", "TENT", "PEGS"), order("b", "TENT", "PEGS"))
    assert "PEGS" in after(model, "TENT")[0]
    assert len({*after(model, "P0001")[0]} & {*before}) >= 17


def test_one_stale_clock_does_not_age_the_model(model):
    lately = model.index.popularity.counts[:, COLUMN["week_views"]].sum()
    learn(model, visit("stale", "P0001", at=model.trained_until) + visit("fresh", "P0001"))
    assert model.index.popularity.counts[:, COLUMN["week_views"]].sum() > lately / 2


def test_memory_is_bounded_in_size_and_age(monkeypatch):
    monkeypatch.setattr(refresh, "MEMORY_EVENTS", 10)
    refresher = learn(Model(), *(visit(f"s{n}", "A", "B") for n in range(20)))
    assert len(refresher._memory) <= 12
    refresher.learn(frame(visit("late", "A")), NOW + 8 * DAY_MS)
    assert len(refresher._memory) == 1


@pytest.mark.parametrize("seed", range(3))
def test_unlearning_leaves_what_the_others_taught(seed):
    known = visit("x", *"ABCDE") + visit("y", *"ABCDE")
    events = [e for e in random_events(random.Random(seed)) if e.sku in "ABCDE"]
    is_erased = pl.col("session_id").is_in([f"s{n}" for n in range(6)])
    learn(model := Model(), known, events).unlearn(frame(events).with_columns(erased=is_erased))
    learn(never := Model(), known, [e for e in events if int(e.session_id[1:]) >= 6])
    assert sums(model) == pytest.approx(sums(never), abs=1e-4)


@pytest.mark.parametrize("seed", range(2))
def test_odd_events_leave_a_sound_model(seed):
    rng, model = random.Random(seed), Model()
    refresher = Refresher(model)
    for _ in range(25):
        events = [
            Event(
                rng.choice(["a", "b", "net-0123abcd-1", "net-0123abcd-2", "\0{}"]),
                rng.choice([0, 1, NOW, NOW + rng.randrange(9999)]),
                rng.choice(EVENT_TYPES),
                rng.choice([None, "", "A", "B", "/", "é"]),
                url=rng.choice([None, "", "/", "A"]),
            )
            for _ in range(rng.randrange(6))
        ]
        refresher.learn(frame(events), NOW)
    assert np.isfinite(model.index.popularity.counts).all()
    assert after(model, "A")[0][0] == "A"
    assert 0 < max(views(model, sku) for sku in "AB/é") <= 4


def campaign(sessions, baits, sku, source="browser"):
    """Each session goes from every bait to the product, and carts it each time."""
    steps = [step for bait in baits for step in (("view", bait), ("view", sku), ("cart", sku))]
    return [
        Event(session, NOW + 10 * at, kind, each, source=source)
        for session in sessions
        for at, (kind, each) in enumerate(steps)
    ]


def one_address(sessions):
    return [new_session_id("secret", PUBLIC, 0) for _ in range(sessions)]


def reach(model, shop, sku):
    """The share of the shop's views whose list holds it."""
    viewed = shop.events.filter(type="view")["sku"].cast(pl.String).sample(300, seed=0)
    return np.mean([sku in products for products in after(model, *viewed)])


def shop_at(stage, shop, model):
    if stage == "trained":
        return model
    model = Model()
    if stage == "new, with a catalog":
        model.upsert(list(iter_products(shop.catalog)), live=False)
    return model


@pytest.mark.parametrize("stage", ["new", "new, with a catalog", "trained"])
@pytest.mark.parametrize(("sessions", "source"), [(["one"], None), (one_address(30), "browser")])
def test_one_visitor_cannot_invent_a_product(shop, model, stage, sessions, source):
    baits = model.popular(40)
    model = shop_at(stage, shop, model)
    learn(model, *(campaign([session], baits, "SPAM", source) for session in sessions))
    assert "SPAM" not in model.index.products.ids


def test_many_browsers_cannot_invent_a_product_in_a_shop_with_a_catalog(model):
    refresher = learn(model, campaign(map(str, range(50)), ["P0001"], "NEW"))
    assert "NEW" not in model.index.products.ids
    refresher.learn(frame(order("buyer", "NEW")), NOW)
    assert views(model, "NEW") == 51


def test_three_browsers_make_a_product_in_a_shop_without_a_catalog():
    refresher = learn(model := Model(), campaign("ab", ["A"], "B"))
    assert "B" not in model.index.products.ids
    refresher.learn(frame(campaign("c", ["A"], "B")), NOW)
    assert after(model, "A") == [["A", "B"]]


@pytest.mark.parametrize("stage", ["new, with a catalog", "trained"])
def test_one_visitor_cannot_push_a_real_product_to_everyone(shop, model, stage):
    baits, sku = model.popular(100), model.popular(300)[-30]
    model = shop_at(stage, shop, model)
    before, viewed = reach(model, shop, sku), views(model, sku)
    learn(model, *(campaign([each], baits[at:], sku) for at, each in enumerate(one_address(20))))
    assert views(model, sku) <= viewed + 1
    assert reach(model, shop, sku) < before + 0.15


def test_one_cart_tops_no_list_in_a_shop_without_carts(shop):
    model = Model()
    model.apply(model.summarise(shop.events.filter(type="view")))
    sku = max(model.popular(300)[-30:])
    learn(model, campaign(["one"], model.popular(1), sku))
    assert sku not in after(model, "UNKNOWN")[0]


def test_one_session_teaches_a_listed_newcomer_in_an_established_shop(model):
    model.upsert([Product("TENT"), Product("PEGS")])
    learn(model, order("a", "TENT", "PEGS", source="browser"))
    assert "PEGS" in after(model, "TENT")[0]


def test_a_flood_of_pages_leaves_no_trace(model):
    urls = len(model.index.urls)
    refresher = learn(model, [Event("a", NOW + n, "page", url=f"/{n}") for n in range(5000)])
    assert len(model.index.urls) == urls
    assert len(refresher._memory) == VISITOR_EVENTS


def test_session_ids_share_a_mark_only_for_one_public_network_and_week():
    def mark(address, now=0, secret="secret"):
        found = re.match(NETWORK, new_session_id(secret, address, now))
        return found and found[1]

    assert mark(PUBLIC) == mark(PUBLIC, now=60)
    assert mark("2606:4700::1") == mark("2606:4700::2")
    assert len({mark(PUBLIC), mark("8.8.8.8"), mark(PUBLIC, MARK_SECONDS), mark(PUBLIC, secret="x")}) == 4
    assert {mark(address) for address in ("127.0.0.1", "10.1.2.3", "::1", "", None)} == {None}
    assert len(set(one_address(50))) == 50
