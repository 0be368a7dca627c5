"""Fills users' histories from the past: from a shop's export at first, and from the archive after a loss."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import starmap

import polars as pl

from recommender.logs import by_time, events_frame
from recommender.returning.marks import marks_of
from schemas.codec import MAX_AHEAD_MS
from schemas.events import Event
from schemas.histories import KEPT_MS, SEEDED, Mark
from schemas.settings import Settings
from streams.clients import now_ms, open_producer, persist
from streams.context import Context
from streams.erasures import Erasures
from streams.history import Histories
from streams.replay import replay
from streams.topics import open_topics

BATCH = 1000
CHECK_SECONDS = 1
RESTORED_SECONDS = 86_400
"""Restoring daily also trims quiet users' histories, and mends what a long outage left out."""

log = logging.getLogger(__name__)


async def seed(settings: Settings, events: pl.DataFrame) -> int:
    """Send a stack the events that make up a log's histories, and return how many there were.

    They go the way of all events, so they are archived and erased like any other. None causes a list.
    """
    names = await open_topics(settings)
    erasures = Erasures(settings, names)
    await erasures.start()
    async with open_producer(settings) as producer:
        slices = (_as_events(marks) for marks in _batches(recent_marks(events.lazy()), erasures))
        return await replay(producer, names, (rows for each in slices for rows in by_time(each)))


async def restore_histories(context: Context, archived: Callable[[], pl.DataFrame]) -> None:
    """Rebuild histories whenever Redis has lost them. `archived` gives the archive's `recent_marks`."""
    while True:
        await persist(partial(_restore_if_lost, context, archived))
        await asyncio.sleep(CHECK_SECONDS)


async def _restore_if_lost(context: Context, archived: Callable[[], pl.DataFrame]) -> None:
    redis, names, erasures = context.redis, context.names, context.erasures
    # A flag for each partition's slot, since a cluster may lose one node alone.
    flags = [names.key("restored.1", "histories", partition) for partition in range(names.partitions)]
    if all(value == b"yes" for value in await asyncio.gather(*map(redis.get, flags))):
        return
    for flag in flags:
        await redis.set(flag, "under way", ex=RESTORED_SECONDS)
    histories = Histories(redis, names)
    marks = await asyncio.to_thread(archived)
    for batch in _batches(marks, erasures):
        known = len(erasures.log)
        await histories.add(batch)
        await context.eraser.purge(erasures.log[known:])
    for flag in flags:
        await redis.set(flag, "yes", ex=RESTORED_SECONDS, xx=True)  # Unless Redis was emptied again.
    log.info("Restored users' histories from the archive", extra={"marks": len(marks)})


def recent_marks(events: pl.LazyFrame) -> pl.DataFrame:
    marks = marks_of(events.filter(pl.col("timestamp") >= now_ms() - KEPT_MS))
    return marks.select(Mark._fields).sort("timestamp")


def _batches(marks: pl.DataFrame, erasures: Erasures) -> Iterator[list[Mark]]:
    """Leaves out whatever happened early enough to have arrived before its erasure."""
    for rows in marks.iter_slices(BATCH):
        yield [
            mark
            for mark in starmap(Mark, rows.iter_rows())
            if not erasures.covers(mark.session_id, mark.user_id, mark.timestamp - MAX_AHEAD_MS)
        ]


def _as_events(marks: Iterable[Mark]) -> pl.DataFrame:
    return events_frame(
        Event(session_id, time, "purchase" if sku else "page", sku, user_id, source=SEEDED)
        for user_id, session_id, time, sku in marks
    )
