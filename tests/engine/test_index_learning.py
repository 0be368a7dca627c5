from collections import defaultdict
from dataclasses import replace
from itertools import product
from math import exp

import numpy as np
import pytest
from engine_support import START, event_lists, proposed, seeded, state, taught, visit
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from recommender.index import baskets
from recommender.index.delta import Delta
from recommender.index.relation import user_key
from recommender.index.table import Table, edges_of
from recommender.logs import events_frame
from recommender.model import Model
from recommender.recipe import PUBLISHED
from schemas.events import DAY_MS
from schemas.products import Product


def edges(model, graph):
    names = model.index.products.names
    found = model.index.graphs[graph].edges(np.arange(len(names)), model.index.day)
    return {(names[row], names[column]): weight for row, column, weight, _ in found.tolist()}


def by_the_book(events, target_type, support):
    weights = defaultdict(dict)
    for one, other in product(events, repeat=2):
        gap = (other.timestamp - one.timestamp) / 1000
        pair = (one.session_id, one.type, other.type) == (other.session_id, "view", target_type)
        if pair and 0 < gap <= 1800 and one.sku != other.sku:
            given = weights[one.sku, other.sku]
            given[one.session_id] = max(given.get(one.session_id, 0), exp(-gap / 600))
    return {pair: sum(given.values()) for pair, given in weights.items() if len(given) >= support}


@seeded
@given(event_lists("stuv", size=120), st.sampled_from([1, 3]))
def test_the_published_graphs_follow_their_definition(events, support):
    relations = tuple(structs.replace(relation, support=support) for relation in PUBLISHED.relations)
    model = Model(replace(PUBLISHED, relations=relations))
    model.apply(model.summarise(events_frame(events)))
    for graph, target_type in (("next", "view"), ("cart", "cart"), ("purchase", "purchase")):
        assert edges(model, graph) == pytest.approx(by_the_book(events, target_type, support), rel=1e-5)


def test_published_strength_and_reach():
    model = taught(*[[f"p{number}" for number in range(12)]] * 3, recipe=PUBLISHED)
    weights = [3 * exp(-10 * apart / 600) for apart in range(1, 11)]  # The eleventh block is too far.
    expected = {f"p{apart}": weight / (sum(weights) + 10) for apart, weight in enumerate(weights, 1)}
    assert proposed(model, "next", state(visit("p0"))) == pytest.approx(expected)


@seeded
@given(event_lists("stu", size=50), st.integers(0, 50))
def test_learning_in_two_steps_equals_learning_at_once(events, cut):
    at_once, in_steps = Model(), Model()
    at_once.apply(at_once.summarise(events_frame(events)))
    in_steps.apply(in_steps.summarise(events_frame(events[:cut])))
    change = in_steps.summarise(events_frame(events), counted=events_frame(events[:cut]))
    in_steps.apply(Delta.from_bytes(change.to_bytes()))
    for graph in ("next", "together", "cart", "lately"):
        assert edges(in_steps, graph) == pytest.approx(edges(at_once, graph), rel=0.02)
    asked = state(visit("A", "B"))
    assert proposed(in_steps, "neighbours", asked) == pytest.approx(
        proposed(at_once, "neighbours", asked), rel=0.02
    )


def test_an_unlearnt_session_leaves_nothing():
    model, private = taught(["A", "B"]), events_frame(visit("A", "cart secret", session="private"))
    model.apply(model.summarise(private))
    assert "secret" in model.rank([state(visit("A"))])[0].products
    model.apply(model.summarise(private.clear(), counted=private))
    assert model.rank([state(visit("A"))])[0].products == ["A", "B"]


def test_a_user_is_remembered_until_forgotten(tmp_path):
    def as_user(*steps):
        return [structs.replace(event, user_id="someone-42") for event in visit(*steps)]

    model, returning = Model(), state(as_user("B"))
    model.apply(model.summarise(events_frame(as_user("A", "cart A"))))
    assert list(proposed(model, "user_carts", returning)) == ["A"]
    assert not proposed(model, "user_carts", state(visit("B")))

    def saved():
        model.save(tmp_path / "model")
        return (tmp_path / "model/arrays.npz").read_bytes()

    assert b"someone-42" not in saved()
    assert user_key("someone-42").encode() in saved()
    model.forget(["someone-42"])
    assert not proposed(model, "user_carts", returning)
    assert user_key("someone-42").encode() not in saved()


def test_a_session_with_two_users_belongs_to_neither():
    events = [structs.replace(e, user_id=user) for e, user in zip(visit("A", "B", "C"), "uvu", strict=True)]
    model = Model()
    model.apply(model.summarise(events_frame(events)))
    assert not model.index.graphs["user_views"]
    assert not state(events).user_id


def test_years_without_events_age_a_model_by_a_day():
    model = taught(["A", "B"])
    model.apply(model.summarise(events_frame(visit("C", "D", start=START + 2000 * DAY_MS))))
    assert edges(model, "lately")["A", "B"] == pytest.approx(0.5 ** (1 / 7))


def test_variants_are_learnt_as_one_product():
    model = taught(
        ["A-S", "B"], ["A-M", "B"], ["A-S", "A-M"], catalog=[Product("A-S", "A"), Product("A-M", "A")]
    )
    assert edges(model, "next") == {("A", "B"): 2}


def test_the_oldest_baskets_make_way():
    model = taught(["A", "old"])
    model.index.baskets.added[0] = baskets.MAX_BASKETS
    model.apply(model.summarise(events_frame(visit("A", "new"))))
    assert set(proposed(model, "neighbours", state(visit("A")))) == {"A", "new"}


@seeded
@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 4), st.integers(0, 9), st.integers(1, 99)), max_size=20), max_size=8
    )
)
def test_a_table_keeps_each_rows_heaviest_sums(changes):
    table, expected = Table(width=4), defaultdict(dict)
    for change in changes:
        table.add(edges_of(*np.array(change, int).reshape(-1, 3).T))
        for row, column, weight in change:
            expected[row][column] = expected[row].get(column, 0) + weight
        for row, sums in expected.items():
            expected[row] = dict(sorted(sums.items(), key=lambda entry: (-entry[1], entry[0]))[:4])
    kept = [(row, *entry) for row in sorted(expected) for entry in expected[row].items()]
    assert [edge[:3] for edge in table.edges(np.arange(5)).tolist()] == kept
