"""Hears the new lists of the sessions that a gateway has sockets for."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from math import inf
from time import monotonic

from redis.asyncio import RedisCluster
from redis.asyncio.connection import AbstractConnection

from schemas.delivery import RankedList
from streams.clients import OUTAGES, AnyRedis
from streams.lists import Lists, decode_list
from streams.loops import run_loops

PING_SECONDS = 1.0
SILENCE_SECONDS = 5.0
RETRY_SECONDS = 0.2
BATCH = 500

log = logging.getLogger(__name__)


class Subscription:
    """Pub/sub forgets what no one heard, so each confirmed subscription is followed by a read of the stored
    list. That one rule covers a new socket and the end of an outage. `on_list` may get a list twice, or late.
    """

    def __init__(self, redis: AnyRedis, lists: Lists, on_list: Callable[[RankedList], None]) -> None:
        self.connected = False
        self._redis, self._lists, self._on_list = redis, lists, on_list
        self._watched: dict[bytes, str] = {}
        self._changed: set[bytes] = set()
        self._unread: set[str] = set()
        self._has_changed, self._has_unread = asyncio.Event(), asyncio.Event()
        self._heard = 0.0

    def watch(self, session_id: str) -> None:
        """Ask for the session's latest list, even if it is watched already, and for each later one."""
        channel = self._lists.key(session_id).encode()
        self._watched[channel] = session_id
        self._changed.add(channel)
        self._has_changed.set()

    def forget(self, session_id: str) -> None:
        channel = self._lists.key(session_id).encode()
        del self._watched[channel]
        self._changed.add(channel)
        self._has_changed.set()

    async def run(self) -> None:
        await run_loops(self._stay_subscribed(), self._catch_up())

    async def _stay_subscribed(self) -> None:
        while True:
            try:
                await self._listen()
            except OUTAGES as error:
                if self.connected:
                    log.warning("Lost the subscription to Redis", extra={"error": repr(error)})
            self.connected = False
            await asyncio.sleep(RETRY_SECONDS)

    async def _listen(self) -> None:
        connection = await self._connect()
        try:
            self.connected, self._heard = True, monotonic()
            self._changed = set(self._watched)
            await run_loops(self._read(connection), self._write(connection))
        finally:
            await connection.disconnect(nowait=True)

    async def _connect(self) -> AbstractConnection:
        """A bare connection: redis-py's PubSub costs more a message than all the rest of a push."""
        connection: AbstractConnection
        if isinstance(self._redis, RedisCluster):  # Every node hears every PUBLISH, so any will do.
            await self._redis.initialize()
            node = self._redis.get_random_node()
            connection = node.connection_class(**node.connection_kwargs)
        else:
            connection = self._redis.connection_pool.make_connection()  # type: ignore[no-untyped-call]
        await connection.connect()  # type: ignore[no-untyped-call]
        return connection

    async def _read(self, connection: AbstractConnection) -> None:
        while True:
            kind, *rest = await connection.read_response(timeout=inf, push_request=True)
            self._heard = monotonic()
            if kind == b"message":
                self._on_list(decode_list(rest[1]))
            elif kind == b"subscribe" and (session_id := self._watched.get(rest[0])):
                self._unread.add(session_id)
                self._has_unread.set()

    async def _write(self, connection: AbstractConnection) -> None:
        while monotonic() - self._heard < SILENCE_SECONDS:
            changed, self._changed = self._changed, set()
            self._has_changed.clear()
            if wanted := [channel for channel in changed if channel in self._watched]:
                await connection.send_command("SUBSCRIBE", *wanted, check_health=False)
            if unwanted := changed.difference(wanted):
                await connection.send_command("UNSUBSCRIBE", *unwanted, check_health=False)
            if not changed:
                await connection.send_command("PING", check_health=False)
            with suppress(TimeoutError):
                async with asyncio.timeout(PING_SECONDS):
                    await self._has_changed.wait()
        raise TimeoutError("it went silent")

    async def _catch_up(self) -> None:
        while await self._has_unread.wait():
            batch = list(islice(self._unread, BATCH))
            self._unread.difference_update(batch)
            if not self._unread:
                self._has_unread.clear()
            try:
                stored = await self._lists.latest(batch)
            except OUTAGES:
                self._unread.update(batch)
                self._has_unread.set()
                await asyncio.sleep(RETRY_SECONDS)
                continue
            for ranked in filter(None, stored):
                self._on_list(ranked)
