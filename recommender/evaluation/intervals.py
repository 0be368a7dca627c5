"""A paired bootstrap over days: sessions of one day share its offers and traffic, so they move together."""

import math
from collections.abc import Mapping
from statistics import NormalDist

import numpy as np
from msgspec import Struct

from recommender.evaluation.metrics import Scores, metric_names
from recommender.evaluation.tasks import Task

CONFIDENCE = 0.95
DRAWS = 2000
MIN_DAYS = 7
MIN_CASES = 50
SEED = 0

Bounds = dict[str, tuple[float, float]]


class Intervals(Struct, omit_defaults=True):
    """For one task, the bounds of each metric."""

    days: int
    insufficient: str | None = None
    """Why the data supports no interval."""
    model: Bounds = {}
    gains: dict[str, Bounds] = {}
    """Of the model minus each baseline."""


def intervals(task: Task, model: Scores, baselines: Mapping[str, Scores]) -> Intervals:
    """Every method must have answered the same cases, and is resampled on the same days."""
    sums = np.array([list(scores.daily(task).values()) for scores in (model, *baselines.values())])
    cases = sums[0, :, 0]
    days = len(cases)
    if days < MIN_DAYS:
        return Intervals(days, f"shops have a weekly cycle, and the cases lie on {days} of {MIN_DAYS} days")
    if cases.sum() < MIN_CASES:
        return Intervals(days, f"{cases.sum():.0f} cases, and {MIN_CASES} are needed")
    if cases.max() > cases.sum() / 2:
        return Intervals(days, "one day holds most of the cases")

    repeats = np.random.default_rng(SEED).multinomial(days, np.full(days, 1 / days), DRAWS)
    totals = repeats @ sums
    ours, *others = totals[..., 1:] / totals[..., :1]
    tail = _tail(days)
    own, *gains = (
        dict(zip(metric_names(task), map(tuple, bounds.T.tolist()), strict=True))
        for bounds in (np.quantile(x, [tail, 1 - tail], axis=0) for x in (ours, *(ours - y for y in others)))
    )
    return Intervals(days, None, own, dict(zip(baselines, gains, strict=True)))


def _tail(days: int) -> float:
    """Plain percentiles are too narrow for few days. These are as wide as Student's t would make them."""
    z, freedom = NormalDist().inv_cdf((1 + CONFIDENCE) / 2), days - 1
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    return NormalDist().cdf(-t * math.sqrt(days / freedom))
