"""Sends events and rejections to Kafka."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from aiokafka import AIOKafkaProducer
from msgspec import json

from schemas.codec import Rejection
from schemas.events import Event
from schemas.names import Names
from streams.clients import TIMEOUT_SECONDS, now_ms
from streams.records import Record, pack

MAX_WAITING_EVENTS = 200_000
MAX_REJECTIONS = 100
"""Of one message. A message full of nulls must not become a thousand times its size."""


async def send(producer: AIOKafkaProducer, records: Iterable[Record]) -> list[int]:
    """Return once Kafka has them all, or raise one of `OUTAGES` within seconds. It is safe to send again.

    A partition has one batch under way at a time. In an outage aiokafka gives up on batches one by one, so
    a later one could otherwise be stored without the one before it. Returns the broker's timestamps, if it
    stamps records, partition by partition.
    """
    lanes: defaultdict[tuple[str, int], deque[Record]] = defaultdict(deque)
    for record in records:
        lanes[record.topic, record.partition].append(record)
    timestamps: list[int] = []
    while any(lanes.values()):
        # Each round has its own time, or a large send on a slow link would never get through.
        async with asyncio.timeout(TIMEOUT_SECONDS):
            sent = [await _send_batch(producer, lane) for lane in lanes.values() if lane]
            for ack, count in sent:
                timestamps += [(await asyncio.shield(ack)).timestamp] * count
    return timestamps


async def _send_batch(producer: AIOKafkaProducer, lane: deque[Record]) -> tuple[asyncio.Future[Any], int]:
    """Take as many records as fit. Returns the acknowledgement to come, and their number."""
    batch, first = producer.create_batch(), lane[0]
    while lane and batch.append(timestamp=None, key=lane[0].key, value=lane[0].value):
        lane.popleft()
    batch.close()
    ack = await producer.send_batch(batch, first.topic, partition=first.partition)
    ack.add_done_callback(_heard)
    return ack, batch.record_count()


def _heard(ack: asyncio.Future[object]) -> None:
    """The first failure speaks for the rest, so asyncio need not log them."""
    if not ack.cancelled():
        ack.exception()


def rejected(names: Names, place: str, rejections: Sequence[Rejection]) -> list[Record]:
    """Records for the rejected topic. They say where the event was, and hold no copy of it."""
    listed = list(rejections[:MAX_REJECTIONS])
    if more := len(rejections) - len(listed):
        listed.append(Rejection(rejections[len(listed)].index, f"{more:,} more bad events from here on"))
    common = {"version": 1, "timestamp": now_ms(), "place": place}
    return [
        Record(names.topic("rejected"), 0, None, json.encode(common | {"index": r.index, "reason": r.reason}))
        for r in listed
    ]


class EventWriter:
    """Packs the events of all callers that are waiting into one record a partition."""

    def __init__(self, producer: AIOKafkaProducer, names: Names) -> None:
        self._producer = producer
        self._names = names
        self._waiting: list[tuple[bool, Sequence[Event], asyncio.Future[None]]] = []
        self._count = 0
        self._flusher: asyncio.Task[None] | None = None

    def write(self, events: Sequence[Event], whole: bool = True) -> asyncio.Future[None]:
        """A future that is done once Kafka has the events, or fails within seconds with one of `OUTAGES`.

        Events keep the order of the calls. `whole` promises that no block has more events to come.
        """
        stored: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        if self._count > MAX_WAITING_EVENTS:
            stored.set_exception(TimeoutError("Too many events are waiting for Kafka"))
            return stored
        self._waiting.append((whole, events, stored))
        self._count += len(events)
        if self._flusher is None:
            self._flusher = asyncio.create_task(self._flush())
        return stored

    async def reject(self, place: str, rejections: Sequence[Rejection]) -> None:
        await send(self._producer, rejected(self._names, place, rejections))

    async def _flush(self) -> None:
        while self._waiting:
            calls, self._waiting, self._count = self._waiting, [], 0
            failure = None
            try:
                records = [
                    record
                    for whole, run in groupby(calls, itemgetter(0))
                    for record in pack(self._names, (event for call in run for event in call[1]), whole)
                ]
                await send(self._producer, records)
            except Exception as error:
                # Those who came meanwhile hear it now, rather than after a timeout of their own.
                failure, calls, self._waiting, self._count = error, calls + self._waiting, [], 0
            for *_, stored in calls:
                if stored.done():
                    continue
                if failure:
                    stored.set_exception(failure)
                else:
                    stored.set_result(None)
        self._flusher = None
