"""Writes lists to the recommendations topic, and only then commits their requests. No push waits for it."""

import asyncio
import time
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from streams.clients import OUTAGES, TIMEOUT_SECONDS, persist
from streams.records import Record
from streams.writer import send

MAX_WAITING = 10_000
SEND_SECONDS = 0.05
COMMIT_SECONDS = 0.5


class Outbox:
    def __init__(self, producer: AIOKafkaProducer, consumer: AIOKafkaConsumer) -> None:
        self._producer, self._consumer = producer, consumer
        self._records: list[Record] = []
        self._offsets: dict[TopicPartition, int] = {}
        self._sent: dict[TopicPartition, int] = {}
        self._work = asyncio.Event()
        self._turn = asyncio.Lock()

    async def put(self, records: list[Record], offsets: dict[TopicPartition, int]) -> None:
        self._records += records
        self._offsets |= offsets
        self._work.set()
        if len(self._records) > MAX_WAITING:
            await persist(self._send)

    async def run(self) -> None:
        commit_at = 0.0
        while True:
            if not self._sent:
                await self._work.wait()
            await asyncio.sleep(SEND_SECONDS)
            self._work.clear()
            await persist(self._send)
            if time.monotonic() > commit_at:
                commit_at = time.monotonic() + COMMIT_SECONDS
                with suppress(*OUTAGES):
                    await self._commit()

    async def hand_over(self) -> None:
        """Finish if that is quick. Otherwise the partitions' next owner makes the same lists again."""
        with suppress(*OUTAGES):
            async with asyncio.timeout(2):
                await self._send()
                await self._commit()
        self._offsets, self._sent = {}, {}

    async def _send(self) -> None:
        async with self._turn:
            records, offsets = self._records[:], dict(self._offsets)
            await send(self._producer, records)
            del self._records[: len(records)]
            self._sent |= offsets
            self._offsets = dict(self._offsets.items() - offsets.items())

    async def _commit(self) -> None:
        sent = dict(self._sent)
        if ours := {each: offset for each, offset in sent.items() if each in self._consumer.assignment()}:
            await asyncio.wait_for(self._consumer.commit(ours), TIMEOUT_SECONDS)
        self._sent = dict(self._sent.items() - sent.items())
