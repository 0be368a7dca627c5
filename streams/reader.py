"""Reads one partition outside any consumer group: a stretch of it again, or all of it for ever."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator

from aiokafka import ConsumerRecord, TopicPartition

from schemas.settings import Settings
from streams.clients import open_consumer, persist


async def reread(
    settings: Settings, partition: TopicPartition, start: int, end: int, since_ms: float
) -> AsyncIterator[list[ConsumerRecord]]:
    """Batches of the records from offset `start` to before `end`, leaving out those older than `since_ms`."""
    if start >= end:
        return
    async with open_consumer(settings, fetch_max_wait_ms=100) as consumer:
        consumer.assign([partition])
        first = (await consumer.offsets_for_times({partition: max(0, int(since_ms))}))[partition]
        if first is None:
            return
        consumer.seek(partition, max(start, first.offset))
        while await consumer.position(partition) < end:
            fetched = await consumer.getmany(timeout_ms=500)
            if records := [record for record in fetched.get(partition, ()) if record.offset < end]:
                yield records


class TopicFollower(ABC):
    """Keeps up with a topic that has one partition."""

    def __init__(self, settings: Settings, topic: str) -> None:
        self._settings = settings
        self._partition = TopicPartition(topic, 0)
        self._offset = 0

    @abstractmethod
    def on_record(self, record: ConsumerRecord) -> None: ...

    async def start(self) -> None:
        """Read every record so far."""
        await persist(lambda: self._read(forever=False))

    async def follow(self) -> None:
        await persist(lambda: self._read(forever=True))

    async def _read(self, forever: bool) -> None:
        partition = self._partition
        async with open_consumer(self._settings, fetch_max_wait_ms=2000 if forever else 10) as consumer:
            consumer.assign([partition])
            consumer.seek(partition, self._offset)
            end = float("inf") if forever else (await consumer.end_offsets([partition]))[partition]
            while await consumer.position(partition) < end:
                fetched = await consumer.getmany(timeout_ms=5000 if forever else 100)
                for record in fetched.get(partition, ()):
                    self.on_record(record)
                    self._offset = record.offset + 1
                await asyncio.sleep(0)
