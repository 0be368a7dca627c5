"""An index changes under a scorer, so it must be fit to rank at every pause, and forget no change."""

import numpy as np
import pytest
from engine_support import proposed, seeded, state, taught, visit
from hypothesis import given
from hypothesis import strategies as st

from recommender.index import table
from recommender.index.overview import Overview
from recommender.index.popularity import COLUMN
from recommender.index.table import EDGE, Table, edges_of
from recommender.logs import events_frame
from recommender.model import Model
from recommender.scored import MAX_ID
from schemas.products import Product

changes = st.builds(
    Product, st.sampled_from("ABCDEFGH"), st.sampled_from([None, "g", "h"]), available=st.booleans()
)


def test_lists_are_whole_at_every_pause_of_a_delta_and_change_nothing(monkeypatch):
    monkeypatch.setattr(table, "ENTRIES_A_STEP", 200)
    names = [f"p{number}" for number in range(40)]
    events = events_frame([event for at in range(8) for event in visit(*names[at::3], session=f"s{at}")])
    paused, straight = taught(names[:25]), taught(names[:25])
    asked = [state(visit("p1", "p39"))]
    lengths = [len(paused.rank(asked)[0].products) for _ in paused.index.applying(paused.summarise(events))]
    straight.apply(straight.summarise(events))
    assert len(lengths) > 50
    assert min(lengths) >= 25
    assert paused.rank(asked) == straight.rank(asked)


def test_a_row_that_does_not_grow_takes_no_new_room():
    sums = Table(width=3)
    sums.add(edges_of([0, 0, 0, 1], [1, 2, 3, 1], [3, 2, 1, 1]))
    starts = sums.heads["start"].tolist()
    sums.add(edges_of([0, 1], [4, 1], [9, 1]))
    assert sums.heads["start"].tolist() == starts
    assert [edge[:3] for edge in sums.edges(np.arange(2)).tolist()] == [
        (0, 4, 9),
        (0, 1, 3),
        (0, 2, 2),
        (1, 1, 2),
    ]


def test_a_long_sessions_next_view_changes_only_its_own_edges():
    model, events = Model(), visit(*(f"p{number}" for number in range(31)))
    delta = model.summarise(events_frame(events), counted=events_frame(events[:-1]))
    edges = np.frombuffer(delta.graphs["together"].edges, EDGE)
    newest = delta.products.index("p30")
    assert len(edges) == 60
    assert ((edges["row"] == newest) | (edges["column"] == newest)).all()


@seeded
@given(st.lists(st.lists(changes, min_size=1, max_size=4, unique_by=lambda each: each.sku), max_size=8))
def test_stock_and_bestsellers_follow_every_upsert(upserts):
    model = taught(*(list("ABCDEF"[:length]) for length in range(1, 7)))
    index, latest = model.index, {}
    for products in upserts:
        model.upsert(products)
        latest |= {product.sku: product for product in products}
        for name in {product.group_id or product.sku for product in latest.values()}:
            on_offer = any(each.available for each in latest.values() if (each.group_id or each.sku) == name)
            assert index.stock.sold_out[index.products.ids[name]] != on_offer
        anew = Overview(index.popularity.counts, index.stock)
        for limit in (2, 20):
            assert index.overview.best("views", limit).tolist() == anew.best("views", limit).tolist()


@pytest.mark.parametrize("saved", [False, True])
def test_variants_and_prices_are_still_counted_after_a_save(saved, tmp_path):
    model = taught(
        ["A-S"], catalog=[Product("A-S", "A", price=1), Product("A-M", "A"), Product("B", price=2)]
    )
    if saved:
        model.save(tmp_path / "model")
        model = Model.load(tmp_path / "model")
    model.upsert([Product("A-S", "A", available=False), Product("C", price=3), Product("D", price=4)])
    assert not model.index.stock.sold_out[model.index.products.ids["A"]]
    assert model.index.shelf.priced[0] == 3


def test_a_delta_from_before_two_skus_were_grouped_counts_for_their_group():
    events = [
        *visit("M", *"ABC", session="m"),
        *visit("N", "A", session="n"),
        *visit("S", *"CDE", session="s"),
    ]
    model, delta = Model(), Model().summarise(events_frame(events))
    model.upsert([Product("S", "shirt"), Product("M", "shirt")])
    model.apply(delta)
    assert set(proposed(model, "next", state(visit("S")))) == set("ABCDE")
    assert model.index.popularity.counts[model.index.products.ids["shirt"], COLUMN["views"]] == 2


placed = st.builds(
    Product,
    st.sampled_from("ABCDEFGH"),
    category=st.sampled_from([None, "Hats", "Mugs"]),
    price=st.sampled_from([None, 0, 5, 7, 1e15]),
)


@seeded
@given(st.lists(st.lists(placed, min_size=1, max_size=6, unique_by=lambda each: each.sku), max_size=8))
def test_lineups_follow_every_upsert_and_a_save(upserts):
    model, loaded, latest = Model(), Model(), {}
    for products in upserts:
        model.upsert(products)
        latest |= {product.sku: product for product in products}
    loaded.index.restore(model.index.dump())
    ids, categories = model.index.products.ids, model.index.shelf.categories.ids
    rows = [(categories[p.category], p.price, ids[name]) for name, p in latest.items() if p.category]
    expected = {
        "price": sorted(row for row in rows if row[1] is not None),
        "sku": sorted(row[::2] for row in rows),
    }
    for index in (model.index, loaded.index):
        for by, lineup in index.shelf.lineups.items():
            assert (lineup.keys & MAX_ID).tolist() == [row[-1] for row in expected[by]]


def test_a_loaded_model_has_room_for_a_new_product(tmp_path):
    taught(catalog=[Product(str(n), image_vector=(1, n)) for n in range(500)]).save(tmp_path / "model")
    model = Model.load(tmp_path / "model")
    space = model.index.shelf.spaces["image"]
    vectors = space.vectors
    model.upsert([Product("new", image_vector=(1, -1))])
    assert space.vectors is vectors
    assert next(iter(proposed(model, "image", state(visit("new"))))) == "new"
