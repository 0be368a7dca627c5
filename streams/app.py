"""A Faust app with one agent, set up so that it loses nothing and opens no port."""

import asyncio
import logging
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any, cast

import faust
from aiokafka import AIOKafkaConsumer
from faust.transport.consumer import RecordMap
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage, ConsumerT, StreamT
from mode.utils.futures import maybe_async

from schemas.settings import Settings
from streams.clients import OUTAGES, SESSION_TIMEOUT_SECONDS, new_consumer
from streams.inbox import Inbox


class App(faust.App):
    """Its agent hands raw records to an inbox, and whoever empties the inbox acknowledges them.

    An agent that decoded or stored them itself would acknowledge a record on failing, and so lose it.
    """

    logger = logging.getLogger("faust.app")

    class BootStrategy(faust.App.BootStrategy):
        enable_kafka_producer = False
        enable_web = False
        enable_sensors = False

    def __init__(self, settings: Settings, group: str, topics: Collection[str], inbox: Inbox[Any]) -> None:
        self._folder = TemporaryDirectory(prefix="firstview-faust-")
        self._new_client = partial(new_consumer, settings, group_id=group, isolation_level="read_committed")
        super().__init__(
            group,
            env={},  # Or variables such as BROKER_URL, meant for other programs, would apply.
            loop=asyncio.get_running_loop(),
            datadir=self._folder.name,
            key_serializer="raw",
            value_serializer="raw",
            topic_allow_declare=False,
            topic_disable_leader=True,
            broker_commit_interval=0.5,
            broker_session_timeout=SESSION_TIMEOUT_SECONDS,
            stream_buffer_maxsize=256,
            stream_wait_empty=False,
            cython_optimizations=True,
        )

        async def receive(stream: StreamT[bytes]) -> None:
            queue = stream.channel.queue  # type: ignore[attr-defined]
            consumer = cast(_Consumer, self.consumer)
            async for event in stream.noack().events():
                await inbox.put(event.message, more=consumer.at_hand > 0 or not queue.empty())

        async def on_revoked(*_: object, **__: object) -> None:
            inbox.clear()

        async def on_assigned(_: object, partitions: set[TP], **__: object) -> None:
            for partition in partitions:
                inbox.backlog(partition)

        self.agent(self.topic(*topics, allow_empty=True), name=group)(receive)
        self.on_partitions_revoked.connect(on_revoked)
        self.on_partitions_assigned.connect(on_assigned)

    async def serve(self) -> None:
        """Run until cancelled. Raises if Faust crashes, which it would otherwise only log."""
        try:
            await self.start()
            self.sensors.remove(self.monitor)
            await self.wait()
            raise RuntimeError(f"The Faust app {self.conf.id} stopped") from self.crash_reason
        finally:
            with self._folder, suppress(*OUTAGES):
                await asyncio.wait_for(self.stop(), 3)

    def _new_consumer(self) -> ConsumerT:
        return _Consumer(
            self._new_client,
            self.transport,
            callback=self.topics.on_message,
            on_partitions_revoked=self._on_partitions_revoked,
            on_partitions_assigned=self._on_partitions_assigned,
            beacon=self.beacon,
            loop=self.loop,
        )


class _Consumer(driver.Consumer):
    logger = driver.logger
    at_hand = 0
    """Records of the last fetch that are not on their way to the agent yet."""

    def __init__(self, new_client: Callable[[], AIOKafkaConsumer], *args: Any, **kwargs: Any) -> None:
        self.new_client = new_client
        super().__init__(*args, **kwargs)

    def _new_consumer_thread(self) -> driver.AIOKafkaConsumerThread:
        return _SameThread(self, loop=self.loop, thread_loop=self.loop, beacon=self.beacon)

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> RecordMap:  # noqa: ASYNC109
        records = await super()._getmany(active_partitions, timeout)
        self.at_hand = sum(map(len, records.values()))
        return records

    def _to_message(self, tp: TP, record: Any) -> ConsumerMessage:
        self.at_hand -= 1
        return super()._to_message(tp, record)

    def on_buffer_full(self, tp: TP) -> None:
        """Faust would stop fetching for a second. A full buffer holds the fetcher back anyway."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Stalls are found by watching offsets, in `streams.lag`."""


class _SameThread(driver.AIOKafkaConsumerThread):
    """Faust fetches on a thread of its own, and handing each batch over costs more than processing it."""

    logger = driver.logger
    consumer: _Consumer

    async def maybe_start(self) -> bool:
        self._consumer = self.consumer.new_client()
        await self._consumer.start()
        return True

    async def stop(self) -> None:
        if self._consumer:
            await self._consumer.stop()

    async def call_thread(self, fun: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return await maybe_async(fun(*args, **kwargs))
