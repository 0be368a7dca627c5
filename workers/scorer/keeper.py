"""Keeps each session's latest list in Redis, and makes those that Redis has lost again."""

import logging
from collections.abc import AsyncIterator, Mapping

from aiokafka import TopicPartition

from schemas.delivery import RankedList
from schemas.sessions import Request
from streams.capacity import Supply
from streams.clients import now_ms
from streams.context import Context
from streams.line import OwnLine
from streams.lists import Lists
from streams.reader import reread
from streams.requests import MAX_REQUESTS, unpack_requests
from workers.scorer.models import Models

Span = tuple[int, int]
"""The offsets of a partition's requests, from the first to after the last."""

# The checkpoint is the offset up to which all lists are stored, so it moves on only from where it stands.
_ADVANCE = """
local stored = tonumber(redis.call('GET', KEYS[1]) or 0)
if stored >= tonumber(ARGV[1]) and stored ~= tonumber(ARGV[2]) then redis.call('SET', KEYS[1], ARGV[2]) end
return stored"""

log = logging.getLogger(__name__)


class Keeper:
    def __init__(self, context: Context, models: Models) -> None:
        self.restoring = False
        self._context, self._models = context, models
        self._lists = Lists(context.redis, context.names)
        self._line = OwnLine(context.redis)
        self._supply = Supply(context.redis, context.settings, context.heartbeat.counts)

    def wanted(self, requests: list[Request]) -> list[Request]:
        """Those that no erasure covers."""
        erasures = self._context.erasures
        if not erasures.log:
            return requests
        return [r for r in requests if not erasures.covers(r.session_id, r.session.user_id, r.arrived)]

    async def put(
        self, requests: list[Request], lists: list[RankedList], spans: Mapping[TopicPartition, Span]
    ) -> None:
        """Store and push the lists of those spans, and whatever Redis lacks from before them."""
        while behind := await self._store(requests, lists, spans):
            self.restoring = True
            for partition, stored in behind.items():
                await self._restore(partition, stored, spans[partition][1])
        self.restoring = False

    async def _store(
        self, requests: list[Request], lists: list[RankedList], spans: Mapping[TopicPartition, Span]
    ) -> dict[TopicPartition, int]:
        """One round trip. Returns the checkpoints that stand before their spans."""
        context = self._context
        if lists:
            await self._supply.allocate(
                lists, [each.session.user_id for each in requests], self._models.catalog
            )
        commands = list(self._lists.storing(lists, context.settings.session_seconds))
        for partition, span in spans.items():
            key = context.names.key("checkpoint.1", "lists", partition.partition)
            commands.append(("EVAL", _ADVANCE, 1, key, *span))
        stored = (await self._line.send(commands))[-len(spans) :]
        return {each: at for (each, span), at in zip(spans.items(), stored, strict=True) if at < span[0]}

    async def _restore(self, partition: TopicPartition, start: int, end: int) -> None:
        """Finds each session's newest request first, so that no older list is shown meanwhile."""
        log.warning(
            "Restoring lists from Kafka", extra={"partition": partition.partition, "from": start, "to": end}
        )
        self._context.heartbeat.counts["rebuilds"] += 1
        newest: dict[str, int] = {}
        async for _, requests in self._reread(partition, start, end):
            for request in requests:
                newest[request.session_id] = max(request.revision, newest.get(request.session_id, 0))
        batch: list[Request] = []
        async for offset, requests in self._reread(partition, start, end):
            batch += (request for request in requests if newest.get(request.session_id) == request.revision)
            if len(batch) >= MAX_REQUESTS:
                if await self._store(batch, self._models.rank(batch), {partition: (start, offset + 1)}):
                    return
                batch, start = [], offset + 1
        await self._store(batch, self._models.rank(batch), {partition: (start, end)})

    async def _reread(
        self, partition: TopicPartition, start: int, end: int
    ) -> AsyncIterator[tuple[int, list[Request]]]:
        settings = self._context.settings
        async for records in reread(
            settings, partition, start, end, now_ms() - settings.session_seconds * 1000
        ):
            for record in records:
                yield record.offset, self.wanted(unpack_requests(record.key, record.value))
