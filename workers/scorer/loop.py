"""Takes the requests that are waiting, ranks them, and stores, pushes and records their lists."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import chain, zip_longest

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from msgspec import json

from recommender.rules import present
from schemas.delivery import RankedList
from schemas.sessions import Request
from streams.clients import OUTAGES, now_ms, open_consumer, persist
from streams.context import Context
from streams.eraser import Sweeper
from streams.loops import run_loops
from streams.records import Record
from streams.requests import MAX_REQUESTS, unpack_requests
from workers.scorer.keeper import Keeper, Span
from workers.scorer.models import Models
from workers.scorer.outbox import Outbox
from workers.scorer.triage import FirstViews, skip_stale

CHECK_SECONDS = 1
"""How often quiet partitions make sure that Redis still has their lists."""

Fetched = tuple[TopicPartition, int, list[Request]]
"""A record: its partition, its offset and its requests."""

_encode = json.Encoder().encode


class Scorer(ConsumerRebalanceListener):  # type: ignore[misc]
    _consumer: AIOKafkaConsumer
    _outbox: Outbox

    def __init__(self, context: Context, models: Models) -> None:
        self._context, self._models = context, models
        self._keeper = Keeper(context, models)
        self._sweeper = Sweeper(context.settings, context.erasures, context.eraser)
        self._rules = cache(context.settings.under)
        self._first_views = FirstViews()
        self._deadline_ms = context.settings.deadline_ms
        self._topic = context.names.topic("recommendations")
        self._counts = context.heartbeat.counts
        self._positions: dict[TopicPartition, int] = {}
        context.heartbeat.partitions = lambda: () if self._keeper.restoring else self._positions

    async def run(self) -> None:
        names = self._context.names
        async with open_consumer(self._context.settings, group_id=names.group("scorer")) as self._consumer:
            self._outbox = Outbox(self._context.producer, self._consumer, self._record)
            self._consumer.subscribe([names.topic("requests")], listener=self)
            try:
                await run_loops(self._outbox.run(), self._score())
            finally:
                await self._outbox.hand_over()

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        # A new dictionary, as a batch under way still writes to the old one.
        self._positions = {}
        await self._outbox.hand_over()

    async def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._positions = {}

    async def _score(self) -> None:
        check_at = 0.0
        while True:
            fetched = await persist(partial(self._consumer.getmany, timeout_ms=250))
            positions = self._positions
            # In turns, so that a long backlog in one partition holds up no other.
            turns = zip_longest(*([(each, record) for record in fetched[each]] for each in fetched))
            records = [
                (partition, record.offset, unpack_requests(record.key, record.value))
                for partition, record in filter(None, chain.from_iterable(turns))
            ]
            self._counts["skipped"] += skip_stale([each for *_, each in records], now_ms(), self._deadline_ms)
            for requests, spans in _batches(records):
                await self._serve(self._keeper.wanted(requests), spans)
                positions |= {partition: end for partition, (_, end) in spans.items()}
                await persist(self._sweeper.sweep)
                if positions is not self._positions:
                    break
            if time.monotonic() > check_at or not self._positions:
                check_at = time.monotonic() + CHECK_SECONDS
                with suppress(*OUTAGES):
                    await self._check()

    async def _serve(self, requests: list[Request], spans: dict[TopicPartition, Span]) -> None:
        self._first_views.demote_repeats(requests)
        deadline = self._deadline_ms
        lists = self._models.rank(requests, late_before=now_ms() - deadline if deadline else 0)
        await persist(partial(self._keeper.put, requests, lists, spans))
        await self._outbox.put(lists, {partition: end for partition, (_, end) in spans.items()})
        self._counts["lists"] += len(lists)
        self._counts["fallbacks"] += sum(each.fallback for each in lists)

    def _record(self, ranked: RankedList) -> Record:
        shown = present(ranked, self._models.catalog, self._rules(ranked.arm))
        partition = self._context.names.partition(ranked.session_id)
        return Record(self._topic, partition, ranked.session_id.encode(), _encode(shown))

    async def _check(self) -> None:
        positions = self._positions
        await self._sweeper.sweep()
        for partition in self._consumer.assignment() - positions.keys():
            positions[partition] = await asyncio.wait_for(self._consumer.committed(partition), 1) or 0
        if positions:
            await self._keeper.put([], [], {partition: (at, at) for partition, at in positions.items()})


def _batches(records: list[Fetched]) -> Iterator[tuple[list[Request], dict[TopicPartition, Span]]]:
    """Batches small enough that heartbeats and catalog changes get their turn."""
    batch: list[Request] = []
    spans: dict[TopicPartition, Span] = {}
    for partition, offset, requests in records:
        batch += requests
        spans[partition] = (spans.get(partition, (offset,))[0], offset + 1)
        if len(batch) >= MAX_REQUESTS:
            yield batch, spans
            batch, spans = [], {}
    if spans:
        yield batch, spans
