"""Compares each arm with the control, and claims only what the data supports."""

import math
from statistics import NormalDist
from typing import get_args

import numpy as np
import polars as pl

from recommender.experiments.estimates import DRAWS, estimate, resample
from recommender.experiments.visits import visits
from schemas.events import DAY_MS
from schemas.experiments import ArmResult, Claim, ExperimentReport, Outcome, Rejection
from schemas.settings.experiments import ExperimentSettings

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
MIN_STRATUM = 20
"""Sessions, or orders, that each of two arms needs in a stratum to be compared there."""
MIN_SUCCESSES = 20
MISMATCH_CHANCE = 0.001
SEED = 0


def analyse(events: pl.LazyFrame, exposures: pl.LazyFrame, settings: ExperimentSettings) -> ExperimentReport:
    """Judge the experiment in `settings` by archived events and lists."""
    return judge(visits(events, exposures, settings), settings)


def judge(visits: pl.DataFrame, settings: ExperimentSettings) -> ExperimentReport:
    rejected: list[Rejection] = []
    for wrong, reason in (
        (pl.col("arm").is_null(), "They got lists from several arms: the split was changed."),
        (~pl.col("arm").is_in(list(settings.labelled_arms)), "Their arm is no longer configured."),
        (pl.col("stratum").is_null(), "The archive does not hold the events behind their first list."),
    ):
        kept = visits.remove(wrong)
        rejected.append(Rejection("sessions", len(visits) - len(kept), reason))
        visits = kept
    unpriced = visits.filter(pl.col("conversion"), pl.col("order_value").is_null())
    rejected.append(
        Rejection("orders", len(unpriced), "A price is missing. They still count as conversions.")
    )

    age = (pl.col("ordered").max() - pl.col("ordered")) / DAY_MS
    decay = 0.5 ** (age / (settings.order_half_life_days or math.inf))
    visits = visits.with_columns(weight=pl.col("trust") * decay)
    arms = {
        name: visits.filter(arm=label)
        for name, label in zip(settings.arms, settings.labelled_arms, strict=True)
    }
    results = [_result(name, rows, settings) for name, rows in arms.items()]
    control, *others = arms
    claims = [
        _claim(name, outcome, arms[control], arms[name], settings, rejected)
        for name in others
        for outcome in OUTCOMES
    ]
    rejected = [rejection for rejection in rejected if rejection.count]
    name = settings.experiment or ""
    return ExperimentReport(name, settings.confidence, results, claims, rejected, _mismatches(results))


def _result(name: str, rows: pl.DataFrame, settings: ExperimentSettings) -> ArmResult:
    share = settings.arms[name].weight / sum(arm.weight for arm in settings.arms.values())
    orders = int(rows["conversion"].sum())
    return ArmResult(name, share, len(rows), orders, *(estimate(rows, outcome) for outcome in OUTCOMES))


def _claim(
    name: str,
    outcome: Outcome,
    control: pl.DataFrame,
    arm: pl.DataFrame,
    settings: ExperimentSettings,
    rejected: list[Rejection],
) -> Claim:
    """Compare inside each stratum, and weigh the strata by their size in both arms together."""
    unit = "orders" if outcome == "order_value" else "sessions"
    sides = control.drop_nulls(outcome), arm.drop_nulls(outcome)
    strata = []
    for stratum in sorted({*sides[0]["stratum"].unique(), *sides[1]["stratum"].unique()}):
        pair = [side.filter(stratum=stratum) for side in sides]
        if min(map(len, pair)) >= MIN_STRATUM:
            strata.append(pair)
        elif outcome != "clicks":  # Clicks leave out the same sessions as conversion.
            reason = f"Fewer than {MIN_STRATUM} on one side when comparing {name} with the control."
            rejected.append(Rejection(f"{unit} ({stratum})", sum(map(len, pair)), reason))
    if not strata:
        return Claim(name, outcome, False, f"Too few {unit}: each arm needs {MIN_STRATUM} in one stratum.")
    if sum(np.count_nonzero(pair[0][outcome].to_numpy()) for pair in strata) < MIN_SUCCESSES:
        return Claim(name, outcome, False, f"Too rare so far: the control needs {MIN_SUCCESSES} such {unit}.")

    random = np.random.default_rng(SEED)
    sizes = [sum(map(len, pair)) for pair in strata]
    values = [[np.r_[estimate(x, outcome), resample(x, outcome, random)] for x in pair] for pair in strata]
    before, after = np.average(values, axis=0, weights=sizes)
    if not before.all():
        return Claim(name, outcome, False, "The control is too near zero to measure a lift against.")
    lifts = after / before - 1
    # The claims share one chance of a false alarm, so more arms and outcomes do not make one likelier.
    tail = (1 - settings.confidence) / (2 * len(OUTCOMES) * (len(settings.arms) - 1))
    # So far out, a percentile rests on few draws: go one standard error further, to be safe.
    tail = max(0, tail - math.sqrt(tail / DRAWS))
    lift, (low, high) = float(lifts[0]), np.quantile(lifts[1:], [tail, 1 - tail]).tolist()
    doubt = _doubt(lift, low, high, settings)
    reason = doubt or ("Higher than the control." if lift > 0 else "Lower than the control.")
    return Claim(name, outcome, doubt is None, reason, lift, low, high)


def _doubt(lift: float, low: float, high: float, settings: ExperimentSettings) -> str | None:
    """The first of the three gates that a lift fails."""
    if low <= 0 <= high:
        return "The interval includes zero."
    if abs(lift) < settings.smallest_lift:
        return f"Too small to matter: under {settings.smallest_lift:.1%}."
    if not 1 / (1 + settings.largest_lift) <= 1 + lift <= 1 + settings.largest_lift:
        return f"Implausibly large: beyond a factor of {1 + settings.largest_lift:g}. Check the tracking."
    return None


def _mismatches(arms: list[ArmResult]) -> list[str]:
    total = sum(arm.sessions for arm in arms)
    limit = NormalDist().inv_cdf(1 - MISMATCH_CHANCE / (2 * len(arms)))
    return [
        f"Arm {arm.name} has {arm.sessions / total:.1%} of the sessions, not {arm.share:.1%}. Chance hardly "
        "explains that: check that all workers have the same arms before you trust any claim."
        for arm in arms
        if abs(arm.sessions - total * arm.share) > 1 + limit * math.sqrt(total * arm.share * (1 - arm.share))
    ]
