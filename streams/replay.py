"""Sends a log to the events topic in time order, with its blocks whole."""

import asyncio
import time
from collections.abc import Iterable
from functools import partial

import polars as pl
from aiokafka import AIOKafkaProducer

from recommender.logs import iter_events
from schemas.names import Names
from streams.clients import persist
from streams.records import pack
from streams.writer import send

STEP = 4000
"""About how many events are sent at once. Smaller records keep the workers' batches short."""

TICK_SECONDS = 0.002


async def replay(
    producer: AIOKafkaProducer, names: Names, slices: Iterable[pl.DataFrame], speed: float | None = None
) -> int:
    """Send slices of events that are in time order and cut no block, and return how many there were.

    At `speed` 1 the log takes as long as it first did; with None, it goes as fast as Kafka takes it.
    """
    count = 0
    clock: _Clock | None = None
    sending: asyncio.Task[list[int]] | None = None
    for events in slices:
        times, at = events["timestamp"], 0
        while at < len(events):
            until = times[min(at + STEP, len(events)) - 1]
            if speed:
                clock = clock or _Clock(times[at], speed)
                until = min(until, await clock.reach(times[at]))
            end = int(times.search_sorted(until, side="right"))
            # Packed while the last step is on its way, but sent after it, so that a retry keeps the order.
            records = list(pack(names, iter_events(events[at:end]), whole=True))
            if sending:
                await sending
            sending = asyncio.create_task(persist(partial(send, producer, records)))
            await asyncio.sleep(TICK_SECONDS if speed else 0)
            at = end
        count += len(events)
    if sending:
        await sending
    return count


class _Clock:
    """The log's own time."""

    def __init__(self, start_ms: int, speed: float) -> None:
        self._start_ms, self._speed, self._began = start_ms, speed, time.monotonic()

    async def reach(self, timestamp: int) -> int:
        """Wait until then, and return the time that it is."""
        await asyncio.sleep((timestamp - self._now()) / 1000 / self._speed)
        return max(timestamp, int(self._now()))

    def _now(self) -> float:
        return self._start_ms + (time.monotonic() - self._began) * 1000 * self._speed
