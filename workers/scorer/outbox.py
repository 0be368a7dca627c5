"""Writes lists to the recommendations topic, and only then commits their requests. No push waits for it."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from schemas.delivery import RankedList
from streams.clients import OUTAGES, TIMEOUT_SECONDS, persist
from streams.records import Record
from streams.writer import send

MAX_WAITING = 2000
SEND_SECONDS = 0.05
COMMIT_SECONDS = 0.5
WEDGED_SECONDS = 30


class Outbox:
    def __init__(
        self, producer: AIOKafkaProducer, consumer: AIOKafkaConsumer, record: Callable[[RankedList], Record]
    ) -> None:
        self._producer, self._consumer, self._record = producer, consumer, record
        self._lists: list[RankedList] = []
        self._offsets: dict[TopicPartition, int] = {}
        self._sent: dict[TopicPartition, int] = {}
        self._work = asyncio.Event()
        self._turn = asyncio.Lock()
        self._last_excuse = time.monotonic()
        """When there was last nothing to commit, or no Kafka to take it."""

    async def put(self, lists: list[RankedList], offsets: dict[TopicPartition, int]) -> None:
        self._lists += lists
        self._offsets |= offsets
        self._work.set()
        if len(self._lists) > MAX_WAITING:
            await persist(self._send)

    async def run(self) -> None:
        commit_at = 0.0
        while True:
            if not self._sent:
                await self._work.wait()
                self._last_excuse = time.monotonic()
            await asyncio.sleep(SEND_SECONDS)
            self._work.clear()
            await persist(self._send)
            if time.monotonic() > commit_at:
                commit_at = time.monotonic() + COMMIT_SECONDS
                await self._commit_or_end()

    async def _commit_or_end(self) -> None:
        """If one of aiokafka's own tasks dies, it fetches on outside its group until a restart."""
        try:
            await self._commit()
            self._last_excuse = time.monotonic()
        except OUTAGES as error:
            if not await self._producer.client.force_metadata_update():
                self._last_excuse = time.monotonic()
            elif time.monotonic() - self._last_excuse > WEDGED_SECONDS:
                raise RuntimeError("Kafka answers, but has long taken no commit") from error

    async def hand_over(self) -> None:
        """Finish if that is quick. Otherwise the partitions' next owner makes the same lists again."""
        with suppress(*OUTAGES):
            async with asyncio.timeout(2):
                await self._send()
                await self._commit()
        self._offsets, self._sent = {}, {}

    async def _send(self) -> None:
        async with self._turn:
            records, offsets = list(map(self._record, self._lists)), dict(self._offsets)
            await send(self._producer, records)
            del self._lists[: len(records)]
            self._sent |= offsets
            self._offsets = dict(self._offsets.items() - offsets.items())

    async def _commit(self) -> None:
        sent = dict(self._sent)
        if ours := {each: offset for each, offset in sent.items() if each in self._consumer.assignment()}:
            await asyncio.wait_for(self._consumer.commit(ours), TIMEOUT_SECONDS)
        self._sent = dict(self._sent.items() - sent.items())
