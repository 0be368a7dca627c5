from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from recommender.experiments.analysis import analyse
from recommender.experiments.estimates import estimate
from recommender.experiments.simulation import simulate
from recommender.experiments.visits import visits
from recommender.logs import EVENTS
from schemas.errors import InputError
from schemas.events import DAY_MS
from schemas.settings import Settings
from schemas.settings.experiments import Arm

TWO = Settings(experiment="x", arms={"a": Arm(), "b": Arm()})
EXPOSURES = {
    "session_id": pl.String,
    "timestamp": pl.Int64,
    "revision": pl.Int64,
    "arm": pl.String,
    "skus": pl.List(pl.String),
}


def event(session, time, kind, sku=None, **more):
    return {"session_id": session, "timestamp": time, "type": kind, "sku": sku, **more}


def frames(events, lists):
    return pl.LazyFrame(events, EVENTS), pl.LazyFrame(lists, EXPOSURES, orient="row")


def claims(settings, sessions, seed, lift):
    return {c.outcome: c for c in analyse(*simulate(settings, sessions, seed, lift), settings).claims}


def test_the_split_follows_the_weights_and_the_name():
    settings = replace(TWO, arms={"a": Arm(3), "b": Arm(1)})
    ids = [str(n) for n in range(20_000)]
    assert Counter(map(settings.arm_of, ids))["x/b"] == pytest.approx(5000, abs=200)
    renamed = replace(TWO, experiment="y")
    assert sum(TWO.arm_of(n)[-1] == renamed.arm_of(n)[-1] for n in ids) == pytest.approx(10_000, abs=250)
    assert Settings().arm_of("1") is None


def test_the_split_never_changes_between_processes_or_releases():
    assert "".join(TWO.arm_of(str(n))[-1] for n in range(16)) == "aabaaabbbbbabbba"


def test_an_arm_changes_only_the_rules_that_it_names():
    settings = replace(TWO, block=("Z",), arms={"a": Arm(), "b": Arm(rules={"pin": ["P"]})})
    assert (settings.under("x/b").pin, settings.under("x/b").block) == (("P",), ("Z",))
    assert settings.under("x/a").pin == ()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"experiment": None}, "needs a name"),
        ({"arms": {"a": Arm()}}, "two `arms`"),
        ({"arms": {"a": Arm(), "b": Arm(0)}}, "weight"),
        ({"arms": {"a": Arm(), "b": Arm(rules={"port": 1})}}, "not a rule"),
        ({"arms": {"a": Arm(), "b": Arm(rules={"pin": 1})}}, "rules of arm x/b"),
        ({"arms": {"a": Arm(), "b": Arm(rules={"list_length": 0})}}, "list_length"),
        ({"confidence": 95}, "confidence"),
    ],
)
def test_a_wrong_experiment_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        replace(TWO, **change).check_experiment()


def test_outcomes_come_after_exposure_and_strata_before():
    events = [
        event("clicker", 10, "view", "A"),
        event("clicker", 20, "view", "B", user_id="late login"),
        event("clicker", 25, "search", query="late search"),
        *[event("clicker", 30, "purchase", "B", price=4.0, quantity=2.0)] * 2,
        event("clicker", 30, "purchase", "C", price=1.0),
        event("idler", 1, "search", query="tent", user_id="u"),
        event("idler", 5, "purchase", "Z", price=9.0),
        event("idler", 10, "view", "A"),
        event("idler", 20, "view", "A"),  # Listed, but not new.
        event("idler", 30, "view", "B"),  # Only in an earlier list, and in the one that it caused.
        event("idler", 11 + DAY_MS, "purchase", "A", price=9.0),
    ]
    lists = [
        ("clicker", 10, 1, "x/b", ["A", "B"]),
        ("idler", 10, 1, "x/a", ["A", "B"]),
        ("idler", 20, 2, "x/a", ["A", "C"]),
        ("idler", 30, 3, "x/a", ["B"]),
    ]
    found = visits(*frames(events, lists * 2), TWO)
    assert found.select("arm", "stratum", "clicks", "conversion", "order_value").rows() == [
        ("x/b", "anonymous, browsed", True, True, 9.0),
        ("x/a", "signed in, searched", False, False, None),
    ]


def test_rows_that_are_left_out_are_shown_with_their_reason():
    events = [event(name, 1, "view", "A") for name in ("both", "gone", "unpriced", "earlier")]
    events.append(event("unpriced", 2, "purchase", "A"))
    arms = [("both", "x/a"), ("both", "x/b"), ("gone", "x/c"), ("unpriced", "x/a"), ("lost", "x/a")]
    lists = [(name, 1, 1, arm, ["A"]) for name, arm in [*arms, ("earlier", "old/a")]]
    report = analyse(*frames(events, lists), TWO)
    reasons = ["several arms", "no longer", "does not hold", "price is missing", "Fewer than"]
    assert all(
        part in row.reason and row.count == 1 for part, row in zip(reasons, report.rejected, strict=True)
    )
    assert [(arm.sessions, arm.conversion, arm.order_value) for arm in report.arms] == [
        (1, 1.0, None),
        (0, None, None),
    ]


def test_an_experiment_with_no_sessions_yet_claims_nothing():
    report = analyse(*frames([], []), TWO)
    assert [(claim.significant, claim.reason[:7]) for claim in report.claims] == [(False, "Too few")] * 3


@pytest.mark.parametrize(
    ("change", "median"),
    [({}, 10), ({"order_half_life_days": 1}, 99), ({"source_trust": {"browser": 0.2}}, 99)],
)
def test_old_and_distrusted_orders_weigh_less(change, median):
    orders = [("p", 0, 10.0, "browser"), ("q", 0, 10.0, "browser"), ("r", 5 * DAY_MS, 99.0, None)]
    events = [event(name, time, "view", "A") for name, time, *_ in orders]
    events += [event(name, t + 1, "purchase", "A", price=price, source=by) for name, t, price, by in orders]
    lists = [(name, time, 1, "x/a", ["A"]) for name, time, *_ in orders]
    assert analyse(*frames(events, lists), replace(TWO, **change)).arms[0].order_value == median


def test_a_weighted_median_is_the_median_of_repeated_values():
    random = np.random.default_rng(0)
    for _ in range(50):
        values, weights = random.random(9), random.integers(1, 5, 9)
        found = estimate(pl.DataFrame({"order_value": values, "weight": weights}), "order_value")
        assert found == np.quantile(values.repeat(weights), 0.5, method="lower")


def test_a_planted_lift_is_found_in_every_outcome():
    for claim in claims(TWO, 40_000, seed=1, lift=0.3).values():
        assert claim.significant
        assert 0 < claim.low < 0.3 < claim.high


@pytest.mark.parametrize(
    ("change", "reason"), [("smallest_lift", "Too small"), ("largest_lift", "Implausibly")]
)
def test_a_lift_must_matter_and_be_plausible(change, reason):
    settings = replace(TWO, **{change: 0.9 if change == "smallest_lift" else 0.1})
    claim = claims(settings, 10_000, seed=1, lift=0.5)["clicks"]
    assert claim.low > 0
    assert not claim.significant
    assert reason in claim.reason


# Sixty runs can only catch a gross fault: at a true 5%, one set in a hundred has more than seven alarms.
@pytest.mark.parametrize(("count", "allowed"), [(60, 7), pytest.param(1000, 50, marks=pytest.mark.slow)])
def test_equal_arms_are_seldom_called_different(count, allowed):
    runs = [claims(TWO, 2000, seed, lift=0) for seed in range(count)]
    assert all(run["clicks"].low is not None for run in runs)
    assert sum(any(claim.significant for claim in run.values()) for run in runs) <= allowed


def test_arm_sizes_that_do_not_match_the_split_get_a_warning():
    served = simulate(replace(TWO, arms={"a": Arm(55), "b": Arm(45)}), 5000, seed=0)
    assert "not 50.0%" in analyse(*served, TWO).warnings[0]
    assert not analyse(*simulate(TWO, 5000, seed=0), TWO).warnings
