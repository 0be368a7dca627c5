"""What a log holds, and whether that is enough to train on."""

from dataclasses import dataclass

import polars as pl

from recommender.logs.log import Log
from schemas.events import DAY_MS, EVENT_TYPES

ENOUGH_SESSIONS = 1000
ENOUGH_PURCHASES = 100
ENOUGH_DAYS = 7


@dataclass(frozen=True)
class Survey:
    events: dict[str, int]
    """By type."""
    first_ms: int | None
    last_ms: int | None
    sessions: int
    browsing: int
    """Sessions with more than one product, which are the ones that relate products."""
    buying: int
    longest: int
    users: int
    products: int
    listed: int
    """Products of the log that the catalog has."""
    unnamed: int
    """Product events with no SKU."""

    def verdict(self) -> list[str]:
        """A first sentence that answers the question, then whatever would make a model better."""
        if not self.events["view"]:
            return ["Not enough to train on: the log has no view. Check its actions and --action."]
        if not self.browsing:
            return ["Only enough for lists of popular and similar products: no session has two products."]
        enough = self.browsing >= ENOUGH_SESSIONS
        lines = ["Enough to train on." if enough else "Enough to train on, but thin."]
        if not enough:
            lines.append(f"Few sessions relate two products: {self.browsing:,}. Aim for {ENOUGH_SESSIONS:,}.")
        if self.buying < ENOUGH_PURCHASES:
            lines.append(f"Few sessions have a purchase: {self.buying:,}. Views and carts will stand in.")
        if (self.last_ms or 0) - (self.first_ms or 0) < ENOUGH_DAYS * DAY_MS:
            lines.append("The log spans less than a week, so it misses the weekly cycle.")
        if self.unnamed:
            lines.append(f"Product events with no SKU count only as pages: {self.unnamed:,}.")
        if not self.listed:
            lines.append("With no catalog of these products, new and rare ones are seldom recommended.")
        return lines


def survey(log: Log) -> Survey:
    events, kind, sku = log.events, pl.col("type"), pl.col("sku")
    code = sku.to_physical()
    sessions = events.group_by("session_id").agg(
        length=pl.len(), browsing=code.min() != code.max(), buying=(kind == "purchase").any()
    )
    skus = events["sku"].drop_nulls().unique().cast(pl.String)
    counts = dict(events["type"].value_counts().iter_rows())
    totals = sessions.select(pl.col("browsing", "buying").sum(), longest=pl.col("length").max().fill_null(0))
    spans = events.select(
        first_ms=pl.col("timestamp").min(),
        last_ms=pl.col("timestamp").max(),
        users=pl.col("user_id").drop_nulls().n_unique(),
        unnamed=(sku.is_null() & ~kind.is_in(["search", "page"])).sum(),
    )
    return Survey(
        events={name: counts.get(name, 0) for name in EVENT_TYPES},
        sessions=sessions.height,
        products=len(skus),
        listed=int(skus.is_in(log.catalog["sku"].implode()).sum()),
        **totals.row(0, named=True),
        **spans.row(0, named=True),
    )
