"""What the session worker and the scorer both need around their loops."""

from collections.abc import AsyncIterator, Coroutine
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from aiokafka import AIOKafkaProducer

from schemas.errors import InputError
from schemas.names import Names
from schemas.settings import Settings
from streams.clients import OUTAGES, AnyRedis, open_producer, open_redis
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
    async with aclosing(open_redis(settings)) as redis, open_producer(settings) as producer:
        await _check_redis(redis, names)
        eraser, heartbeat = Eraser(producer, redis, names), Heartbeat(redis, names, role)
        yield Context(settings, names, redis, producer, erasures, eraser, heartbeat)


async def _check_redis(redis: AnyRedis, names: Names) -> None:
    """Once running, a worker waits for Redis. At the start, a wrong setting is the likelier cause."""
    try:
        for partition in range(names.partitions):
            await redis.exists(names.key("probe", "", partition))
    except OUTAGES as error:
        raise InputError(f"Cannot use Redis. Check FIRSTVIEW_REDIS and redis_cluster: {error}") from error
