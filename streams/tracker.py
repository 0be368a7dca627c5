"""Turns the events topic into session state and requests.

A batch produces its requests, then stores its state, then acknowledges its records. If any of that
fails, the batch is done again, which merging makes harmless.
"""

import logging
import math
import time

from aiokafka import TopicPartition

from schemas.sessions import Request
from streams.app import App
from streams.blocks import Blocks, OpenBlocks
from streams.clients import OUTAGES, now_ms, persist
from streams.context import Context
from streams.eraser import Sweeper
from streams.history import Histories, new_marks
from streams.inbox import Inbox, arrival, place
from streams.line import OwnLine
from streams.merge import merge, without_floods
from streams.partition import CHECK_SECONDS, Partition
from streams.reader import reread
from streams.records import Record, pack, unpack
from streams.requests import pack_requests
from streams.store import Checkpoint, Overtaken, Page, SessionStore
from streams.writer import rejected, send

SAVE_SECONDS = 0.02
"""Batches that follow each other more closely share one write. No list waits for it."""

REBUILD_LIFETIMES = 8
"""A rebuild looks back this many times `session_seconds`."""

log = logging.getLogger(__name__)


class Tracker:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._settings, self._names = settings, names = context.settings, context.names
        self.inbox = Inbox(Partition)
        self.app = App(settings, names.group("sessions"), [names.topic("events")], self.inbox)
        self._store = SessionStore(context.redis, names, OwnLine)
        self._histories = Histories(context.redis, names)
        self._sweeper = Sweeper(settings, context.erasures, context.eraser)
        self._counts = context.heartbeat.counts
        self._save_at = 0.0
        context.erasures.on_erasure = self.inbox.wake

    async def run(self) -> None:
        while True:
            due_at = min((each.due_at for each in self._partitions()), default=math.inf)
            if self._unsaved():
                due_at = min(due_at, self._save_at)
            await self.inbox.wait(min(due_at - time.monotonic(), CHECK_SECONDS))
            await persist(self._step)

    def _partitions(self) -> list[Partition]:
        """Those of which we know where they stand."""
        return [each for each in self.inbox.backlogs.values() if each.start is not None]

    def _unsaved(self) -> list[Partition]:
        return [
            each for each in self.inbox.backlogs.values() if each.merged_to is not None and not each.unsure
        ]

    async def _step(self) -> None:
        try:
            unsure = [each for each in self._partitions() if each.unsure]
            if unsure or self._sweeper.behind:
                await self._save(self._unsaved())  # A sweep finds only what Redis has.
                await self._sweeper.sweep(again=bool(unsure))
            for partition in unsure:
                await self._recover(partition)
            await self._process([each for each in self._partitions() if not each.unsure], time.monotonic())
            if time.monotonic() >= self._save_at:
                await self._save(self._unsaved())
        except (Overtaken, *OUTAGES) as error:
            for partition in self._partitions():
                partition.recovered_to = None
            if not isinstance(error, Overtaken):
                raise
            log.info("Redis does not hold what we last wrote; checking it against Kafka")
            self.inbox.wake()

    async def _process(self, partitions: list[Partition], now: float) -> None:
        records: list[Record] = []
        closed: dict[Partition, list[Blocks]] = {}
        for each in partitions:
            blocks = self._read(each, now, records) + each.blocks.close(now)
            if blocks or records or now >= each.checked_at + CHECK_SECONDS:
                lingering = each.blocks.oldest
                closed[each], each.checked_at = blocks, now
                each.merged_to = lingering.offset if lingering else each.end or each.start or 0
        if closed:
            await self._merge(closed, records)
            self._counts["events"] += sum(len(blocks.events) for each in closed.values() for blocks in each)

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

    async def _merge(self, closed: dict[Partition, list[Blocks]], records: list[Record] | None) -> None:
        """Merge blocks into their sessions. Without `records`, nothing is produced."""
        if self._context.erasures.log:
            closed = {each: await self._without_erased(blocks) for each, blocks in closed.items()}
        pages = await self._store.read(
            {each.number: {b.session_id for b in closed[each]} - each.unsaved.keys() for each in closed}
        )
        if any(pages[each.number].checkpoint != each.checkpoint for each in closed):
            raise Overtaken
        for each, blocks in closed.items():
            each.unsaved |= pages[each.number].states
            requests = merge(each.unsaved, blocks, self._settings.session_seconds)
            if records is not None:
                records += pack_requests(self._names, each.number, self._wanted(requests))
        if records:
            await send(self._context.producer, records)
        await self._histories.add(mark for each in closed for mark in new_marks(each.unsaved, closed[each]))

    async def _save(self, partitions: list[Partition]) -> None:
        if not partitions:
            return
        pages = {each.number: Page(each.checkpoint, each.unsaved) for each in partitions}
        moved = {each.number: Checkpoint.at(each.merged_to or 0) for each in partitions}
        await self._store.write(pages, moved, self._settings.session_seconds)
        for each in partitions:
            each.checkpoint, each.unsaved, each.merged_to = moved[each.number], {}, None
            each.acknowledge(each.checkpoint.offset)
        self._save_at = time.monotonic() + SAVE_SECONDS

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
        number, end = partition.number, partition.start or 0
        partition.checkpoint = (await self._store.read({number: ()}))[number].checkpoint
        if partition.checkpoint.offset < end:
            partition.rebuilding = True
            await self._rebuild(partition, end)
        partition.recovered_to, partition.rebuilding = end, False

    async def _rebuild(self, partition: Partition, end: int) -> None:
        """Merge again what Redis has lost. The requests were made the first time."""
        number, start = partition.number, partition.checkpoint.offset
        log.warning("Rebuilding sessions from Kafka", extra={"partition": number, "from": start, "to": end})
        self._counts["rebuilds"] += 1
        since = now_ms() - REBUILD_LIFETIMES * self._settings.session_seconds * 1000
        async for records in reread(self._settings, TopicPartition(*partition.partition), start, end, since):
            closed = []
            for record in records:
                placed = unpack(self._names, number, record.key, record.value, record.timestamp).placed
                closed += OpenBlocks().add(placed, True, record.offset, record.timestamp, 0)
            await self._merge({partition: closed}, None)
            partition.merged_to = record.offset + 1
            await self._save([partition])
