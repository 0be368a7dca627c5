"""What the session worker and the scorer both need around their loops."""

from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from aiokafka import AIOKafkaProducer

from schemas.names import Names
from schemas.settings import Settings
from streams.clients import AnyRedis, open_producer, open_redis
from streams.eraser import Eraser
from streams.erasures import Erasures
from streams.heartbeat import Heartbeat
from streams.loops import run_loops
from streams.topics import open_topics


@dataclass(frozen=True)
class Context:
    settings: Settings
    names: Names
    redis: AnyRedis
    producer: AIOKafkaProducer
    erasures: Erasures
    eraser: Eraser
    heartbeat: Heartbeat

    async def run(self, *loops: Coroutine[Any, Any, None]) -> None:
        """Run a worker's loops beside our own, until one of them fails."""
        await run_loops(self.erasures.follow(), self.heartbeat.beat(), *loops)


@asynccontextmanager
async def open_context(settings: Settings, role: str) -> AsyncIterator[Context]:
    names = await open_topics(settings)
    erasures = Erasures(settings, names)
    await erasures.start()
    async with open_redis(settings) as redis, open_producer(settings) as producer:
        eraser, heartbeat = Eraser(producer, redis, names), Heartbeat(redis, names, role)
        yield Context(settings, names, redis, producer, erasures, eraser, heartbeat)
