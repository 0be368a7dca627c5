"""Generated experiments whose truth is known, to measure how often the analysis is wrong."""

import numpy as np
import polars as pl

from recommender.logs.columns import EVENTS, complete
from schemas.events import DAY_MS
from schemas.settings.experiments import ExperimentSettings


def simulate(
    settings: ExperimentSettings, sessions: int, seed: int, lift: float = 0.0
) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    """Events and exposures. Outside the control, clicks, conversion and order value are all `lift` higher."""
    random = np.random.default_rng(seed)
    ids = [f"{seed}-{number}" for number in range(sessions)]
    arms = pl.Series([settings.arm_of(session) for session in ids])
    factor = 1 + lift * (arms != next(iter(settings.labelled_arms))).to_numpy()
    known = random.random(sessions) < 0.3  # Those who are signed in buy more often, and spend more.
    visits = pl.DataFrame(
        {
            "session_id": ids,
            "timestamp": random.integers(14 * DAY_MS, size=sessions),
            "known": known,
            "clicks": random.random(sessions) < 0.2 * factor,
            "buys": random.random(sessions) < np.where(known, 0.1, 0.04) * factor,
            "spends": (random.lognormal(3.5 + 0.5 * known, 0.6) * factor).round(2),
        }
    ).with_columns(user_id=pl.when("known").then("session_id"))

    def step(rows: pl.DataFrame, delay: int, kind: str, sku: str) -> pl.DataFrame:
        time, price = pl.col("timestamp") + delay, pl.col("spends")
        return complete(rows.with_columns(time, type=pl.lit(kind), sku=pl.lit(sku), price=price), EVENTS)

    steps = [
        step(visits, 0, "view", "first"),
        step(visits.filter("clicks"), 1000, "view", "recommended"),
        step(visits.filter("buys"), 2000, "purchase", "first"),
    ]
    shown = pl.lit(["first", "recommended"])
    exposures = visits.select("session_id", "timestamp", revision=1, arm=arms, skus=shown)
    return pl.concat([rows.cast(EVENTS) for rows in steps]).lazy(), exposures.lazy()
