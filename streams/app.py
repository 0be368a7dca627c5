"""A Faust app with one agent, set up so that it loses nothing and opens no port."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import Any, cast

import faust
from aiokafka import TopicPartition
from faust.app import base
from faust.types import ConsumerT

from schemas.settings import Settings
from streams.clients import OUTAGES, SESSION_TIMEOUT_SECONDS, TIMEOUT_SECONDS, new_consumer
from streams.faust_consumer import FAUST_LOG, Consumer
from streams.inbox import Inbox

COMMIT_SECONDS = 0.5


class App(faust.App):
    """Its agent hands raw records to an inbox, and whoever empties the inbox acknowledges them.

    An agent that decoded or stored them itself would acknowledge a record on failing, and so lose it.
    """

    logger = FAUST_LOG

    class BootStrategy(base.BootStrategy):
        enable_kafka_producer = False
        enable_web = False
        enable_sensors = False

    def __init__(self, settings: Settings, group: str, topics: Collection[str], inbox: Inbox[Any]) -> None:
        self._folder = TemporaryDirectory(prefix="firstview-faust-")
        self._client = new_consumer(settings, group_id=group)
        self._inbox = inbox
        self._committed: dict[TopicPartition, int] = {}
        super().__init__(
            group,
            env={},  # Or variables such as BROKER_URL, meant for other programs, would apply.
            loop=asyncio.get_running_loop(),
            datadir=self._folder.name,
            key_serializer="raw",
            value_serializer="raw",
            topic_allow_declare=False,
            topic_disable_leader=True,
            broker_session_timeout=SESSION_TIMEOUT_SECONDS,
            stream_buffer_maxsize=256,
            stream_wait_empty=False,
            cython_optimizations=True,
        )

        async def receive(stream: Any) -> None:
            queue = stream.channel.queue
            consumer = cast(Consumer, self.consumer)
            consumer.is_full = queue.full
            async for event in stream.noack().events():
                await inbox.put(event.message, more=consumer.at_hand > 0 or not queue.empty())

        async def on_revoked(*_: object, **__: object) -> None:
            inbox.clear()

        async def on_assigned(*_: object, **__: object) -> None:
            for partition in self.consumer.assignment():
                inbox.backlog(partition)

        self.agent(self.topic(*topics, allow_empty=True, acks=False), name=group)(receive)
        self.on_partitions_revoked.connect(on_revoked)
        self.on_partitions_assigned.connect(on_assigned)

    async def serve(self) -> None:
        """Run until cancelled. Raises if Faust crashes, which it would otherwise only log."""
        try:
            await self.start()
            while not (self.should_stop or self.crash_reason):
                await asyncio.sleep(COMMIT_SECONDS)
                await self._commit(TIMEOUT_SECONDS)
            raise RuntimeError(f"The Faust app {self.conf.id} stopped") from self.crash_reason
        finally:
            await self._commit(seconds=1)
            with self._folder, suppress(*OUTAGES):
                await asyncio.wait_for(self.stop(), 1.5)

    async def _commit(self, seconds: float) -> None:
        """Faust's own commits can pass a record that is not finished, and fall behind on transactions."""
        consumer = cast(Consumer, self.consumer)
        with suppress(*OUTAGES):
            async with asyncio.timeout(seconds):
                offsets = {}
                for partition, backlog in list(self._inbox.backlogs.items()):
                    # Where all is finished, that includes any transaction markers after the last record.
                    position = await consumer.client.position(partition)
                    finished = not backlog.size and backlog.end == consumer.fetched_to.get(partition)
                    if offset := position if finished else backlog.end and backlog.start:
                        offsets[TopicPartition(*partition)] = offset
                if offsets and offsets != self._committed:
                    await consumer.client.commit(offsets)
                    self._committed = offsets

    def _new_consumer(self) -> ConsumerT:
        return Consumer(
            self._client,
            self.transport,
            callback=self.topics.on_message,
            on_partitions_revoked=self._on_partitions_revoked,
            on_partitions_assigned=self._on_partitions_assigned,
            beacon=self.beacon,
            loop=self.loop,
        )
