import math
import random

import pytest

from recommender.evaluation.intervals import intervals
from recommender.evaluation.metrics import MISS, Scores, quality
from recommender.evaluation.tasks import Case, questions
from schemas.events import DAY_MS, Event


def asked(*rows, product=str):
    events = [Event("s", *row) for row in rows]
    return {(c.task, c.timestamp): c.targets for q in questions(events, product) for c in q.cases}


def test_a_session_asks_all_three_tasks():
    assert asked((1, "view", "A"), (2, "view", "B"), (3, "purchase", "A"), (3, "purchase", "C")) == {
        ("purchase", 1): {"A", "C"},
        ("discovery", 1): {"C"},
        ("next", 1): {"B"},
        ("next", 2): {"C"},
    }


def test_purchases_count_for_exactly_a_day():
    cases = asked((1, "view", "A"), (1 + DAY_MS, "purchase", "B"), (2 + DAY_MS, "purchase", "C"))
    assert cases["purchase", 1] == {"B"}


@pytest.mark.parametrize("time", [1, 2])
def test_a_purchase_in_or_before_the_first_view_leaves_only_next(time):
    assert asked((time, "purchase", "X"), (2, "view", "A"), (3, "purchase", "B")) == {("next", 2): {"B"}}


def test_next_needs_products_in_two_adjacent_blocks_after_a_view():
    assert asked((1, "cart", "X"), (2, "view", "A"), (3, "page"), (4, "view", "B"), (5, "view", "X")) == {}


def test_variants_are_one_product():
    cases = asked((1, "view", "A-S"), (2, "purchase", "A-L"), product=lambda sku: sku[0])
    assert cases == {("purchase", 1): {"A"}}


def test_order_and_duplicates_change_no_case():
    rng = random.Random(0)
    for _ in range(200):
        kinds = ["view", "view", "cart", "purchase"]
        rows = [(rng.randrange(6), rng.choice(kinds), rng.choice("ABCDE")) for _ in range(8)]
        assert asked(*rows) == asked(*rng.sample(rows * 2, 16))


def test_metrics_worked_out_on_paper():
    result = quality(Case("purchase", 0, {"B", "D", "Z"}), list("ABCD"))
    ndcg = (1 / math.log2(3) + 1 / math.log2(5)) / (1 + 1 / math.log2(3) + 1 / 2)
    assert result == pytest.approx((1, 2 / 3, ndcg, 1 / 2))


def test_next_strikes_what_was_seen_from_the_twenty_shown_then_keeps_ten():
    products = [str(n) for n in range(30)]

    def mrr(target, seen):
        first_seen = dict.fromkeys(products[:seen], 5) | {target: 6}
        return quality(Case("next", 5, {target}, first_seen), products).mrr

    assert [mrr("12", 3), mrr("13", 3), mrr("19", 19), mrr("20", 19)] == [1 / 10, 0, 1, 0]
    assert quality(Case("next", 5, {"A"}), []) == MISS


def scores_of(days):
    """From each day's list of hits and misses."""
    scores = Scores()
    for day, hits in enumerate(days):
        for hit in hits:
            scores.add(Case("purchase", day * DAY_MS, {"A"}), ["A"] if hit else [])
    return scores


@pytest.mark.parametrize(
    ("sizes", "reason"), [([99] * 6, "6 of 7 days"), ([2] * 9, "18 cases"), ([99, *[5] * 7], "one day")]
)
def test_thin_data_gets_a_reason_in_place_of_an_interval(sizes, reason):
    found = intervals("purchase", scores_of([[n % 2 for n in range(size)] for size in sizes]), {})
    assert reason in found.insufficient
    assert not found.model


def test_pairing_finds_a_steady_gain_beneath_large_daily_swings():
    hits = [10, 80, 30, 60, 20, 90, 40, 70]
    model, baseline = (scores_of([[n < h + more for n in range(100)] for h in hits]) for more in (2, 0))
    found = intervals("purchase", model, {"other": baseline})
    low, high = found.model["hit@20"]
    assert low < 0.4 < 0.6 < high
    assert found.gains["other"]["hit@20"] == pytest.approx((0.02, 0.02))
    assert found == intervals("purchase", model, {"other": baseline})


def test_intervals_hold_the_truth_about_as_often_as_they_claim_even_over_one_week():
    rng = random.Random(0)
    held = 0
    for _ in range(300):
        rates = [rng.gauss(0.5, 0.1) for _ in range(7)]
        scores = scores_of([[rng.random() < rate for _ in range(20)] for rate in rates])
        low, high = intervals("purchase", scores, {}).model["hit@20"]
        held += low <= 0.5 <= high
    assert 0.92 <= held / 300 <= 0.98
