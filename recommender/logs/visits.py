"""Sessions for the events that name only a user."""

import polars as pl

from schemas.events import MAX_ID_LENGTH

IDLE_MS = 30 * 60_000


def with_sessions(events: pl.DataFrame) -> pl.DataFrame:
    """Cut each user's events at 30 idle minutes. A visit is called `USER@START`."""
    if not events["session_id"].has_nulls():
        return events
    user, time = pl.col("user_id"), pl.col("timestamp")
    loose = (
        events.select("session_id", "user_id", "timestamp")
        .with_row_index("row")
        .filter(pl.col("session_id").is_null())
        .sort(user.to_physical(), time)
        .with_columns(begins=user.ne_missing(user.shift()) | (time.diff() >= IDLE_MS))
    )
    name = pl.format("{}@{}", user.cast(pl.String).str.head(MAX_ID_LENGTH - 14), time)
    visits = loose.filter("begins").select(name.cast(events.schema["session_id"])).to_series()
    ids = visits.gather(loose["begins"].cum_sum() - 1)
    known = events.select("session_id").with_row_index("row").drop_nulls()
    every = pl.concat([known, pl.DataFrame({"row": loose["row"], "session_id": ids})])
    return events.with_columns(every.sort("row")["session_id"])
