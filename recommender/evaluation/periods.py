"""The periods and samples of the published RecSys-Coveo experiment."""

import struct
from datetime import UTC, datetime
from hashlib import sha256
from heapq import nsmallest
from typing import NamedTuple

import polars as pl

from schemas.events import DAY_MS

IDLE_MS = 1_800_000
SAMPLE_SEED = 17


class Period(NamedTuple):
    name: str
    start: int
    end: int
    sessions: int
    must_stop: bool = False
    """Whether a session must also have gone idle inside the period."""


def _day(month: int, day: int) -> int:
    return int(datetime(2019, month, day, tzinfo=UTC).timestamp()) * 1000


GRAPH = Period("graph", _day(1, 21), _day(2, 4), 50_000, must_stop=True)
RANKER = Period("ranker", _day(2, 18), _day(3, 4), 50_000)
TEST = Period("test", _day(4, 1), _day(4, 15), 60_000)


def session_times(events: pl.DataFrame) -> pl.DataFrame:
    """Each session's `last` time, and `request`: when it gets its first-view list, if it does."""
    time, view, purchase = pl.col("timestamp"), pl.col("view"), pl.col("purchase")
    firsts = {
        kind: pl.when(pl.col("type") == kind, pl.col("sku").is_not_null()).then(time).min()
        for kind in ("view", "purchase")
    }
    return (
        events.group_by("session_id")
        .agg(last=time.max(), **firsts)
        .select("session_id", "last", request=pl.when(purchase.is_null() | (view < purchase)).then(view))
    )


def sample(events: pl.DataFrame, times: pl.DataFrame, period: Period) -> pl.DataFrame:
    """The events of those sessions in the period whose ids have the smallest digests."""
    fit = times.filter(pl.col("request").is_between(period.start, period.end - DAY_MS - IDLE_MS, "left"))
    if period.must_stop:
        fit = fit.filter(pl.col("last") + IDLE_MS < period.end)
    chosen = pl.Series(
        nsmallest(period.sessions, fit["session_id"], key=_digest), dtype=fit["session_id"].dtype
    )
    return events.filter(pl.col("session_id").is_in(chosen.implode()))


def _digest(session_id: str) -> bytes:
    name = session_id.encode()
    return sha256(struct.pack(">QQ", SAMPLE_SEED, len(name)) + name).digest()
