"""Each worker tells the gateways, through Redis, what it serves and what it has counted."""

import asyncio
import os
import socket
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress

from msgspec import Struct, msgpack

from schemas.names import Names
from streams.clients import OUTAGES, AnyRedis
from streams.line import Line

LIFE_SECONDS = 5

_KIND = "worker.1"


class Beat(Struct):
    role: str
    worker: str
    partitions: list[tuple[str, int]]
    """The topics and partitions that it is ready to serve."""
    counts: dict[str, int]
    model: str | None


class Heartbeat:
    def __init__(self, redis: AnyRedis, names: Names, role: str) -> None:
        self.counts: Counter[str] = Counter()
        self.model: str | None = None
        self.partitions: Callable[[], Iterable[tuple[str, int]]] = tuple
        self._redis = redis
        self._role = role
        self._worker = f"{socket.gethostname()}-{os.getpid()}"
        self._index = names.key(_KIND, "", 0)
        self._key = f"{self._index}{role}-{self._worker}"

    async def beat(self) -> None:
        try:
            while True:
                beat = Beat(self._role, self._worker, list(self.partitions()), self.counts, self.model)
                commands = [
                    ("SET", self._key, msgpack.encode(beat), "EX", LIFE_SECONDS),
                    ("SADD", self._index, self._key),
                    ("EXPIRE", self._index, LIFE_SECONDS),
                ]
                with suppress(*OUTAGES):
                    await Line(self._redis).send(commands)
                await asyncio.sleep(0.5)
        finally:
            with suppress(*OUTAGES):
                await asyncio.wait_for(self._redis.delete(self._key), 1)


async def living(redis: AnyRedis, names: Names) -> list[Beat]:
    index = names.key(_KIND, "", 0)
    keys = list(await redis.smembers(index))
    values = await redis.mget(keys) if keys else []
    if dead := [key for key, value in zip(keys, values, strict=True) if value is None]:
        await redis.srem(index, *dead)
    return [msgpack.decode(value, type=Beat) for value in values if isinstance(value, bytes)]
