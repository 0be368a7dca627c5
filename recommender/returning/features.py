"""A history's candidates and their features. Training, evaluation and the gateway all call `describe`."""

from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from recommender.returning.history import VISIT, Array, History
from schemas.events import DAY_MS
from schemas.histories import DAYS

MIN_DAYS = 2
"""A candidate was bought on at least this many days."""

SHARE = "share_all"
"""The feature that stands in for a probability until there is a classifier."""

_QUARTER_MS, _HOUR_MS = 900_000, 3_600_000


class Candidates(NamedTuple):
    products: Array
    features: dict[str, Array]
    """Each has a value for every product, or one for them all. Empty if there are no products."""

    def matrix(self) -> Array:
        matrix = np.empty((len(self.products), len(self.features)), np.float32)
        for column, values in enumerate(self.features.values()):
            matrix[:, column] = values
        return matrix


class _Visits(NamedTuple):
    """The days on which the user came, latest first."""

    age: Array
    hour: Array
    basket: Array
    """How many products they bought."""


def local(times: Array, zone: str) -> Array:
    """What the shop's clocks showed at those times, as epoch milliseconds."""
    quarters, position = np.unique(times // _QUARTER_MS, return_inverse=True)
    return times + np.array([_offset(quarter, zone) for quarter in quarters.tolist()], np.int64)[position]


@lru_cache(maxsize=1 << 16)
def _offset(quarter: int, zone: str) -> int:
    offset = datetime.fromtimestamp(quarter * _QUARTER_MS // 1000, ZoneInfo(zone)).utcoffset()
    return round(offset.total_seconds() * 1000) if offset else 0


def describe(history: History, now: int, zone: str) -> Candidates:
    """What the user bought on two of the 60 days before today, and not yet today."""
    times, products = history.before(now)
    days, clock = np.divmod(local(np.append(times, now), zone), DAY_MS)
    ages, hours = days[-1] - days[:-1], clock / _HOUR_MS
    past = (ages > 0) & (ages <= DAYS)
    age, first_mark, visit = np.unique(ages[past], return_index=True, return_inverse=True)
    numbers, product = np.unique(products[past], return_inverse=True)
    everything = np.zeros((len(numbers), len(age)))  # Whether each product was bought on each visit.
    everything[product, visit] = products[past] != VISIT
    chosen = everything.sum(1) >= MIN_DAYS
    if len(had_today := products[ages <= 0]):
        chosen &= ~np.isin(numbers, had_today)
    if not chosen.any():
        return Candidates(numbers[chosen], {})

    bought, visits = everything[chosen], _Visits(age, hours[:-1][past][first_mark], everything.sum(0))
    weekday = (days[-1] + 3) % 7  # Monday is 0.
    features = {"hour": hours[-1], "weekday": weekday}
    features |= _frequency(bought, visits, hours[-1], weekday) | _rhythm(bought, visits)
    return Candidates(numbers[chosen], features | _user(everything, bought, visits))


def _frequency(bought: Array, visits: _Visits, hour: float, weekday: int) -> dict[str, Array]:
    """Under each way of weighing visits: the product's count, its share of them, and their usual basket."""
    age, basket = visits.age, visits.basket
    apart = np.abs((visits.hour - hour + 12) % 24 - 12)
    same_part_of_week = ((weekday - age) % 7 >= 5) == (weekday >= 5)
    breaks = np.append(age[1:] - age[:-1], DAYS)
    weights = {
        "all": age > 0,
        "weekday": age % 7 == 0,
        "hour": apart <= 1.5,
        "weekday_and_hour": (age % 7 == 0) & (apart <= 1.5),
        "similar_time": same_part_of_week * np.exp(-((apart / 3) ** 2)),
        "similar_break": np.minimum(breaks, age[0]) / np.maximum(breaks, age[0]),
        "recent_days": 0.5 ** (age / 28),
        "recent_visits": 0.5 ** (np.arange(len(age)) / 6),
        "large_baskets": np.sqrt(basket),
    }
    matrix = np.array(list(weights.values()))
    counts, totals = matrix @ bought.T, matrix.sum(1)
    kinds = {
        "count": counts,
        "share": counts / np.maximum(totals, 1e-6)[:, None],
        "basket": (matrix @ basket / basket.mean() + 1) / (totals + 1),
    }
    return {
        f"{kind}_{name}": row for kind, rows in kinds.items() for name, row in zip(weights, rows, strict=True)
    }


def _rhythm(bought: Array, visits: _Visits) -> dict[str, Array]:
    """When the product was bought, and the gaps between, in days."""
    row, visit = bought.nonzero()
    ages, count = visits.age[visit], np.bincount(row)
    last = count.cumsum() - count
    first = last + count - 1
    gap = (ages[first] - ages[last]) / (count - 1)
    squares = np.bincount(row[1:], (ages[1:] - ages[:-1]) ** 2 * (row[1:] == row[:-1]))
    return {
        "last_age": ages[last],
        "second_age": ages[last + 1],
        "first_age": ages[first],
        "last_gap": ages[last + 1] - ages[last],
        "mean_gap": gap,
        "gap_spread": np.sqrt(np.maximum(squares / (count - 1) - gap**2, 0)) / gap,
        "due": ages[last] / gap,
        "visits_since": visit[last],
        "share_since_first": (count - 1) / visit[first],
        "usual_basket": bought @ visits.basket / count / visits.basket.mean(),
    }


def _user(everything: Array, bought: Array, visits: _Visits) -> dict[str, Array]:
    """How the user shops, which says how much they will buy today and how much of it will be the same."""
    age, basket = visits.age, visits.basket
    return {
        "user_break": age[0],
        "user_usual_break": (age[-1] - age[0]) / (len(age) - 1),
        "user_visits": np.array(len(age)),
        "user_products": everything.any(1).sum(),
        "user_candidates": np.array(len(bought)),
        "user_last_basket": basket[0],
        "user_usual_basket": basket.mean(),
        "user_pace": basket @ 0.5 ** (age / 7) / basket.sum(),
        "user_loyalty": bought.sum() / basket.sum(),
        "user_repeats": (everything[:, 1:] * everything[:, :-1]).sum() / (basket[1:].sum() + 1),
    }
