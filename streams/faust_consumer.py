"""Faust's consumer on our own client and thread, without the work that only its own commits need."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from aiokafka import AIOKafkaConsumer
from faust.transport.consumer import RecordMap
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage
from mode.utils.futures import maybe_async

FAUST_LOG = logging.getLogger("faust.firstview")


class Consumer(driver.Consumer):
    logger = FAUST_LOG
    at_hand = 0
    """Records of the last fetch that are not on their way to the agent yet."""

    def __init__(self, client: AIOKafkaConsumer, *args: Any, **kwargs: Any) -> None:
        self.client = client
        self.fetched_to: dict[TP, int] = {}
        self.is_full: Callable[[], bool] = lambda: True
        super().__init__(*args, **kwargs)

    def _new_consumer_thread(self) -> driver.AIOKafkaConsumerThread:
        return _SameThread(self, loop=self.loop, thread_loop=self.loop, beacon=self.beacon)

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> RecordMap:  # noqa: ASYNC109
        records = await super()._getmany(active_partitions, timeout)
        self.at_hand = sum(map(len, records.values()))
        self.fetched_to |= {partition: each[-1].offset + 1 for partition, each in records.items()}
        return records

    def _to_message(self, tp: TP, record: Any) -> ConsumerMessage:
        self.at_hand -= 1
        return super()._to_message(tp, record)

    async def wait_first(self, *coros: Any, **options: Any) -> Any:
        """Faust races each record's delivery against a rebalance, with four tasks. Most need not wait."""
        if len(coros) != 2 or self.is_full() or not (self.flow_active and self.app.flow_control.is_active()):
            return await super().wait_first(*coros, **options)
        delivery, rebalance = coros
        rebalance.close()
        return await delivery

    async def sleep(self, n: Any) -> None:
        """Faust's own starts a task even for the turn that it gives others before each fetch."""
        await (super().sleep(n) if n else asyncio.sleep(0))

    def on_buffer_full(self, tp: TP) -> None:
        """Faust would stop fetching for a second. A full buffer holds the fetcher back anyway."""

    async def _add_gap(self, tp: TP, offset_from: int, offset_to: int) -> None:
        """Only Faust's own commits need to know of gaps."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Stalls are found by watching offsets, in `streams.lag`."""


class _SameThread(driver.AIOKafkaConsumerThread):
    """Faust fetches on a thread of its own, and handing each batch over costs more than processing it."""

    logger = FAUST_LOG
    consumer: Consumer

    async def maybe_start(self) -> bool:
        self._consumer = self.consumer.client
        await self._consumer.start()
        return True

    async def stop(self) -> None:
        if self._consumer:
            await self._consumer.stop()

    async def call_thread(self, fun: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return await maybe_async(fun(*args, **kwargs))
