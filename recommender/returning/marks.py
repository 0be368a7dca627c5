"""Reads users' histories from a log."""

import polars as pl


def marks_of(events: pl.LazyFrame, one_in: int = 1) -> pl.DataFrame:
    """A row for each `schemas.histories.Mark`, in no order: of all users, or of `one_in` so many.

    A session that names one user is theirs throughout: a purchase may precede the login, or name no one.
    """
    named = events.select("session_id", "user_id").drop_nulls().unique()
    owners = named.filter(pl.len().over("session_id") == 1).rename({"user_id": "owner"})
    theirs = (
        events.select("session_id", "user_id", "timestamp", "type", "sku")
        .join(owners, "session_id", how="left")
        .select(pl.coalesce("user_id", "owner"), "session_id", "timestamp", "type", "sku")
        .drop_nulls("user_id")
    )
    if one_in > 1:
        theirs = theirs.filter(pl.col("user_id").cast(pl.String).hash() % one_in == 0)
    purchases = theirs.filter(pl.col("type") == "purchase").drop("type").drop_nulls("sku").unique()
    starts = theirs.group_by("user_id", "session_id").agg(pl.min("timestamp"))
    return pl.concat([purchases, starts], how="diagonal").collect(engine="streaming")
