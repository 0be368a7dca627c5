"""Reads a stretch of one partition again, outside any consumer group."""

from collections.abc import AsyncIterator

from aiokafka import ConsumerRecord, TopicPartition

from schemas.settings import Settings
from streams.clients import open_consumer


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
