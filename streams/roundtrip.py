"""Sends a log through a running pipeline and collects its lists, to compare with offline evaluation."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

import polars as pl
from aiokafka import AIOKafkaConsumer, TopicPartition
from msgspec import json

from recommender.logs import by_time
from recommender.progress import Progress, quiet
from schemas.errors import InputError
from schemas.lists import Recommendations
from schemas.names import Names
from schemas.settings import Settings
from streams.clients import open_consumer, open_producer, persist
from streams.lag import open_lag
from streams.replay import replay
from streams.topics import open_topics

PATIENCE_SECONDS = 600
"""Enough for a scorer to compile its kernels on a busy machine."""

_decode = json.Decoder(Recommendations).decode


def exact(settings: Settings) -> Settings:
    """Settings under which the lists depend on the log alone, and not on how fast it goes through."""
    return replace(
        settings, deadline_ms=0, session_seconds=86_400, hold_seconds=0, fairness=0, experiment=None, arms={}
    )


async def round_trip(
    settings: Settings,
    events: pl.DataFrame,
    on_list: Callable[[Recommendations], object],
    progress: Progress = quiet,
) -> None:
    """Returns once every list has been handed over. The workers must run with `exact` settings."""
    names = await open_topics(settings)
    async with open_producer(settings) as producer:
        await replay(producer, names, progress(by_time(events), "Sending"))
    await collect(settings, names, on_list, progress)


async def collect(
    settings: Settings, names: Names, on_list: Callable[[Recommendations], object], progress: Progress = quiet
) -> None:
    """Hand over each list once, in order within its session, until the pipeline has drained."""
    newest: dict[str, int] = {}
    ticks = iter(progress(iter(int, 1), "Collecting lists"))
    async with open_consumer(settings, names.topic("recommendations"), fetch_max_wait_ms=100) as consumer:
        ends = asyncio.create_task(persist(lambda: _final_offsets(settings, names, consumer)))
        try:
            while not (ends.done() and await _reached(consumer, ends.result())):
                for records in (await consumer.getmany(timeout_ms=100, max_records=2000)).values():
                    for found in (_decode(record.value) for record in records):
                        if found.revision > newest.get(found.session_id, 0):
                            newest[found.session_id] = found.revision
                            on_list(found)
                            next(ticks)
                await asyncio.sleep(0)
        finally:
            ends.cancel()


async def drained(settings: Settings, names: Names) -> None:
    """Wait until every event that Kafka has now has had its list."""
    async with open_lag(settings, names) as lag:
        moved_at = time.monotonic()
        before: dict[TopicPartition, int] = {}
        while True:
            await lag.measure()
            # Twice in a row, as an event that was forwarded late may have slipped between two readings.
            if lag.committed == before and not any(lag.records.values()):
                return
            if lag.committed != before:
                moved_at, before = time.monotonic(), dict(lag.committed)
            elif time.monotonic() - moved_at > PATIENCE_SECONDS:
                raise InputError("The workers have stopped making progress. Their log above says why.")
            await asyncio.sleep(0.1)


async def _final_offsets(
    settings: Settings, names: Names, consumer: AIOKafkaConsumer
) -> dict[TopicPartition, int]:
    await drained(settings, names)
    return dict(await consumer.end_offsets(list(consumer.assignment())))


async def _reached(consumer: AIOKafkaConsumer, ends: dict[TopicPartition, int]) -> bool:
    return all([await consumer.position(partition) >= end for partition, end in ends.items()])
