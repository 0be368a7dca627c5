"""Turns the events topic into session state and requests.

A batch produces its requests, then stores its state, then acknowledges its records. If any of that
fails, the batch is done again, which merging makes harmless.
"""

import logging
import math
import time

from aiokafka import TopicPartition
from faust.types import TP

from schemas.sessions import Request
from streams.app import App
from streams.blocks import Blocks, OpenBlocks
from streams.clients import OUTAGES, now_ms, persist
from streams.context import Context
from streams.eraser import Sweeper
from streams.history import Histories, new_marks
from streams.inbox import Backlog, Inbox, arrival, place
from streams.merge import merge, without_floods
from streams.reader import reread
from streams.records import Record, pack, unpack
from streams.requests import pack_requests
from streams.store import Checkpoint, Overtaken, SessionStore
from streams.writer import rejected, send

CHECK_SECONDS = 1
"""How often a quiet partition makes sure that Redis still has its state."""

REBUILD_LIFETIMES = 8
"""A rebuild looks back this many times `session_seconds`."""

log = logging.getLogger(__name__)


class Partition(Backlog):
    def __init__(self, partition: TP) -> None:
        super().__init__(partition)
        self.number = partition.partition
        self.blocks = OpenBlocks()
        self.checkpoint = Checkpoint()
        """What Redis should hold."""
        self.recovered_to: int | None = None
        self.checked_at = 0.0
        self.rebuilding = False

    @property
    def unsure(self) -> bool:
        """Whether Redis may lack events from before the records at hand."""
        begins = self.committed if self.first is None else self.first
        return self.recovered_to is None or (begins or 0) > self.recovered_to

    @property
    def due_at(self) -> float:
        oldest = self.blocks.oldest
        return min(self.checked_at + CHECK_SECONDS, oldest.closes_at if oldest else math.inf)


class Tracker:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._settings, self._names = settings, names = context.settings, context.names
        self.inbox = Inbox(Partition)
        self.app = App(settings, names.group("sessions"), [names.topic("events")], self.inbox)
        self._store = SessionStore(context.redis, names)
        self._histories = Histories(context.redis, names)
        self._sweeper = Sweeper(settings, context.erasures, context.eraser)
        self._counts = context.heartbeat.counts
        context.erasures.on_erasure = self.inbox.wake

    async def run(self) -> None:
        while True:
            due_at = min((each.due_at for each in self._partitions()), default=math.inf)
            await self.inbox.wait(min(due_at - time.monotonic(), CHECK_SECONDS))
            await persist(self._step)

    def _partitions(self) -> list[Partition]:
        """Those of which we know where they stand."""
        return [each for each in self.inbox.backlogs.values() if each.start is not None]

    async def _step(self) -> None:
        try:
            unsure = [each for each in self._partitions() if each.unsure]
            await self._sweeper.sweep(again=bool(unsure))
            for partition in unsure:
                await self._recover(partition)
            await self._process([each for each in self._partitions() if not each.unsure], time.monotonic())
        except (Overtaken, *OUTAGES) as error:
            for partition in self._partitions():
                partition.recovered_to = None
            if not isinstance(error, Overtaken):
                raise
            log.info("Redis does not hold what we last wrote; checking it against Kafka")
            self.inbox.wake()

    async def _process(self, partitions: list[Partition], now: float) -> None:
        records: list[Record] = []
        closed: dict[int, list[Blocks]] = {}
        applied: dict[int, int] = {}
        for each in partitions:
            blocks = self._read(each, now, records) + each.blocks.close(now)
            if blocks or records or now >= each.checked_at + CHECK_SECONDS:
                lingering = each.blocks.oldest
                closed[each.number] = blocks
                applied[each.number] = lingering.offset if lingering else each.end or each.start or 0
        if not closed:
            return
        busy = [each for each in partitions if each.number in closed]
        moved = await self._apply(closed, {each.number: each.checkpoint for each in busy}, applied, records)
        for each in busy:
            each.checkpoint, each.checked_at = moved[each.number], now
            each.acknowledge(applied[each.number])
            self._counts["events"] += sum(len(blocks.events) for blocks in closed[each.number])

    def _read(self, partition: Partition, now: float, records: list[Record]) -> list[Blocks]:
        """The blocks that the waiting records close. What belongs elsewhere is added to `records`."""
        closed: list[Blocks] = []
        closes_at = now + self._settings.linger_ms / 1000
        covers = self._context.erasures.covers
        for record in partition.take():
            arrived = arrival(record)
            contents = unpack(self._names, partition.number, record.key, record.value, arrived)
            closed += partition.blocks.add(contents.placed, contents.whole, record.offset, arrived, closes_at)
            if contents.misplaced:
                kept = [e for e in contents.misplaced if not covers(e.session_id, e.user_id, arrived)]
                records += pack(self._names, kept, contents.whole)
                self._counts["forwarded"] += len(kept)
            if contents.rejections:
                records += rejected(self._names, place(record), contents.rejections)
                self._counts["rejected"] += len(contents.rejections)
        return closed

    async def _apply(
        self,
        closed: dict[int, list[Blocks]],
        expected: dict[int, Checkpoint],
        applied: dict[int, int],
        records: list[Record] | None,
    ) -> dict[int, Checkpoint]:
        """Merge blocks by partition and move the checkpoints on. Without `records`, nothing is produced."""
        if self._context.erasures.log:
            closed = {number: await self._without_erased(each) for number, each in closed.items()}
        pages = await self._store.read(
            {n: {blocks.session_id for blocks in each} for n, each in closed.items()}
        )
        if any(page.checkpoint != expected[number] for number, page in pages.items()):
            raise Overtaken
        for number, page in pages.items():
            requests = merge(page.states, closed[number], self._settings.session_seconds)
            if records is not None:
                records += pack_requests(self._names, number, self._wanted(requests))
        if records:
            await send(self._context.producer, records)
        await self._histories.add(
            mark for n, page in pages.items() for mark in new_marks(page.states, closed[n])
        )
        checkpoints = {number: Checkpoint.at(offset) for number, offset in applied.items()}
        await self._store.write(pages, checkpoints, self._settings.session_seconds)
        return checkpoints

    def _wanted(self, requests: list[Request]) -> list[Request]:
        if self._settings.first_view_only:
            return [request for request in requests if request.trigger == "first_view"]
        kept = without_floods(requests) if self._settings.deadline_ms else requests
        self._counts["skipped"] += len(requests) - len(kept)
        return kept

    async def _without_erased(self, closed: list[Blocks]) -> list[Blocks]:
        erasures = self._context.erasures
        of_erased_users = {
            blocks.session_id
            for blocks in closed
            if not erasures.covers(blocks.session_id, None, blocks.arrived)
            and any(erasures.covers(blocks.session_id, e.user_id, blocks.arrived) for e in blocks.events)
        }
        if of_erased_users:
            for erasure in await self._context.eraser.erase("session", *of_erased_users):
                erasures.add(erasure)
        return [blocks for blocks in closed if not erasures.covers(blocks.session_id, None, blocks.arrived)]

    async def _recover(self, partition: Partition) -> None:
        """Bring Redis up to the first record that is not acknowledged, and go on from there."""
        partition.rewind()
        partition.blocks = OpenBlocks()
        number, end = partition.number, partition.start or 0
        checkpoint = (await self._store.read({number: ()}))[number].checkpoint
        if checkpoint.offset < end:
            partition.rebuilding = True
            checkpoint = await self._rebuild(TopicPartition(*partition.partition), checkpoint, end)
        partition.checkpoint, partition.recovered_to, partition.rebuilding = checkpoint, end, False

    async def _rebuild(self, partition: TopicPartition, checkpoint: Checkpoint, end: int) -> Checkpoint:
        """Merge again what Redis has lost. The requests were made the first time."""
        number, start = partition.partition, checkpoint.offset
        log.warning("Rebuilding sessions from Kafka", extra={"partition": number, "from": start, "to": end})
        self._counts["rebuilds"] += 1
        since = now_ms() - REBUILD_LIFETIMES * self._settings.session_seconds * 1000
        async for records in reread(self._settings, partition, start, end, since):
            closed = []
            for record in records:
                placed = unpack(self._names, number, record.key, record.value, record.timestamp).placed
                closed += OpenBlocks().add(placed, True, record.offset, record.timestamp, 0)
            moved = await self._apply(
                {number: closed}, {number: checkpoint}, {number: record.offset + 1}, None
            )
            checkpoint = moved[number]
        return checkpoint
