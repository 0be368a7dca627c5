"""Asks a log's users, as each of their shopping days begins, what they will buy again."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from recommender.progress import Progress, quiet
from recommender.returning.features import MIN_DAYS, describe, local
from recommender.returning.history import VISIT, Array, History
from schemas.events import DAY_MS

MAX_VISITS = 60_000
MAX_ROWS = 1_200_000
"""Past either limit, the visits are a seeded sample."""


class Examples(NamedTuple):
    """A row for each candidate of each visit, in time order."""

    visits: Array
    users: Array
    products: Array
    wanted: Array
    features: Array
    feature_names: list[str]
    product_names: list[str]

    def feature(self, name: str) -> Array:
        return self.features[:, self.feature_names.index(name)]


def examples_of(
    marks: pl.DataFrame, product: Callable[[str], str], zone: str, since: int = 0, progress: Progress = quiet
) -> Examples | None:
    """Of the visits from `since` on. None if no visit has a candidate."""
    marks, names = _numbered(marks, product)
    marks = _of_regulars(marks.with_columns(day=local(marks["timestamp"].to_numpy(), zone) // DAY_MS))
    user, time, bought = (marks[name].to_numpy() for name in ("user", "timestamp", "product"))
    visits = (
        marks.with_row_index("row")
        .with_columns(oldest=pl.min("row").over("user"))
        .filter(pl.col("day") > pl.col("regular_after"))
        .group_by("user", "day", maintain_order=True)
        .agg(pl.first("oldest", "timestamp"), start=pl.min("row"), end=pl.max("row") + 1)
        .filter(pl.col("timestamp") >= since)
    )
    spans = np.random.default_rng(0).permutation(visits.select("oldest", "start", "end").to_numpy())
    found: dict[int, tuple[Array, Array, Array]] = {}
    rows, feature_names = 0, []
    for oldest, start, end in progress(spans[:MAX_VISITS].tolist(), "Reading users' habits"):
        candidates = describe(History(time[oldest:start], bought[oldest:start]), int(time[start]), zone)
        if len(products := candidates.products):
            found[start] = products, np.isin(products, bought[start:end]), candidates.matrix()
            feature_names = list(candidates.features)
        if (rows := rows + len(products)) >= MAX_ROWS:
            break
    if not found:
        return None
    starts = sorted(found, key=lambda start: (time[start], start))
    visit = np.repeat(starts, [len(found[start][0]) for start in starts])
    products, wanted, features = map(np.concatenate, zip(*map(found.pop, starts), strict=True))
    return Examples(visit, user[visit], products, wanted, features, feature_names, names)


def _numbered(marks: pl.DataFrame, product: Callable[[str], str]) -> tuple[pl.DataFrame, list[str]]:
    """Variants get one number, which is their product's position among the names."""
    skus = marks["sku"].drop_nulls().unique()
    products = pl.Series(map(product, skus), dtype=pl.String)
    numbers = pl.DataFrame({"sku": skus, "product": products.rank("dense").cast(pl.Int64) - 1})
    return marks.join(numbers, "sku", how="left"), products.unique().sort().to_list()


def _of_regulars(marks: pl.DataFrame) -> pl.DataFrame:
    """The marks of users who ever have a candidate, by user and then time."""
    regulars = (
        marks.drop_nulls("product")
        .select("user_id", "product", "day")
        .unique()
        .filter(pl.col("day").rank().over("user_id", "product") == MIN_DAYS)
        .group_by("user_id")
        .agg(regular_after=pl.min("day"))
        .sort(pl.col("user_id").cast(pl.String))
        .with_row_index("user")
    )
    marks = marks.join(regulars, "user_id").with_columns(pl.col("product").fill_null(VISIT))
    return marks.sort("user", "timestamp", "product")
