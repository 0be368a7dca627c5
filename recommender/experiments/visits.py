"""Joins events with the lists that were served, into one row for each session of an experiment."""

import polars as pl

from schemas.events import DAY_MS
from schemas.settings.experiments import ExperimentSettings

UNKNOWN_TRUST = 0.5

_time, _type = pl.col("timestamp"), pl.col("type")


def visits(events: pl.LazyFrame, exposures: pl.LazyFrame, settings: ExperimentSettings) -> pl.DataFrame:
    """Each session that got a list in this experiment.

    `arm` is null for a session seen in several. `order_value` is null without an order, or a price for it.
    """
    lists = exposures.with_columns(pl.col("session_id", "arm").cast(pl.String)).filter(
        pl.col("arm").str.starts_with(f"{settings.experiment}/")
    )
    sessions = lists.group_by("session_id").agg(
        arm=pl.when(pl.col("arm").n_unique() == 1).then(pl.col("arm").first()), exposed=_time.min()
    )
    rows = (
        events.with_columns(pl.col("session_id", "sku", "source").cast(pl.String))
        .join(sessions, on="session_id")
        .filter(_time <= pl.col("exposed") + DAY_MS)
    )
    return (
        sessions.join(_strata(rows), on="session_id", how="left")
        .join(_clicks(rows, lists), on="session_id", how="left")
        .join(_orders(rows, settings), on="session_id", how="left")
        .with_columns(pl.col("clicks", "conversion").fill_null(False))
        .sort("session_id")
        .collect(engine="streaming")
    )


def _strata(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Coarse kinds of visit, from what happened up to the first list: no arm can have changed that."""
    who = pl.when(pl.col("user_id").is_not_null().any()).then(pl.lit("signed in"))
    how = pl.when((_type == "search").any()).then(pl.lit("searched"))
    return (
        rows.filter(_time <= pl.col("exposed"))
        .group_by("session_id")
        .agg(who=who.otherwise(pl.lit("anonymous")), how=how.otherwise(pl.lit("browsed")))
        .select("session_id", stratum=pl.format("{}, {}", "who", "how"))
    )


def _clicks(rows: pl.LazyFrame, lists: pl.LazyFrame) -> pl.LazyFrame:
    """Sessions that first met a product while it was in their latest list."""
    opened = (
        rows.filter(_type.is_in(["view", "cart"]))
        .group_by("session_id", "sku")
        .agg(_time.min())
        .sort("timestamp")
    )
    shown = lists.sort("timestamp", "revision").select("session_id", "timestamp", "skus")
    return (
        opened.join_asof(
            shown, on="timestamp", by="session_id", allow_exact_matches=False, check_sortedness=False
        )
        .group_by("session_id")
        .agg(clicks=pl.col("skus").list.contains(pl.col("sku")).any())
    )


def _orders(rows: pl.LazyFrame, settings: ExperimentSettings) -> pl.LazyFrame:
    """What each session bought after its first list, as one order."""
    trust = pl.col("source").replace_strict(
        settings.source_trust, default=UNKNOWN_TRUST, return_dtype=pl.Float64
    )
    spent = pl.col("spent")
    return (
        rows.filter(_type == "purchase", _time > pl.col("exposed"))
        .with_columns(spent=pl.col("price") * pl.col("quantity").fill_null(1), trust=trust)
        .group_by("session_id", "timestamp", "sku")  # Redelivered events count once.
        .agg(spent.max(), pl.col("trust").max())
        .group_by("session_id")
        .agg(
            conversion=pl.lit(True),
            order_value=pl.when(spent.null_count() == 0).then(spent.sum().round(6)),
            ordered=_time.max(),
            trust=pl.col("trust").min(),
        )
    )
