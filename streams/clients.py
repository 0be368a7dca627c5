"""Connections to Kafka and Redis, with the shop's credentials."""

import asyncio
import logging
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from redis.asyncio import BlockingConnectionPool, Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import RedisClusterException, RedisError

from schemas.errors import InputError
from schemas.settings import Settings
from streams.resets import survive_resets

log = logging.getLogger(__name__)
survive_resets()

T = TypeVar("T")
AnyRedis = Redis | RedisCluster

OUTAGES = (KafkaError, RedisError, RedisClusterException, OSError)
"""What a server that is away or unwell raises. Timeouts are among them."""

TIMEOUT_SECONDS = 5
SESSION_TIMEOUT_SECONDS = 6
"""A killed worker's partitions move after this long. It is the least that brokers allow by default."""


async def persist(attempt: Callable[[], Awaitable[T]]) -> T:
    """Try again until the servers are back."""
    pause = 0.02
    while True:
        try:
            return await attempt()
        except OUTAGES as error:
            # A broker that has just started, or is electing a leader, fails for a moment. That is no news.
            level = logging.WARNING if pause == 1 else logging.DEBUG
            log.log(level, "A server keeps failing; trying again", extra={"error": repr(error)})
        await asyncio.sleep(pause)
        pause = min(2 * pause, 1)


def kafka_options(settings: Settings) -> dict[str, Any]:
    """The arguments that every aiokafka client takes."""
    if not settings.kafka:
        raise InputError(
            "Set FIRSTVIEW_KAFKA to a broker's host:port. `firstview serve` prints that of its own."
        )
    context = _tls_context(settings)
    options = {
        "bootstrap_servers": [server.strip() for server in settings.kafka.split(",")],
        "client_id": settings.prefix,
        "security_protocol": "SSL" if context else "PLAINTEXT",
        "ssl_context": context,
    }
    if settings.kafka_username:
        options |= {
            "security_protocol": "SASL_SSL" if context else "SASL_PLAINTEXT",
            "sasl_mechanism": settings.kafka_sasl,
            "sasl_plain_username": settings.kafka_username,
            "sasl_plain_password": settings.kafka_password,
        }
    return options


def _tls_context(settings: Settings) -> ssl.SSLContext | None:
    if not (settings.kafka_tls or settings.kafka_ca or settings.kafka_certificate):
        return None
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca)
        if settings.kafka_certificate:
            context.load_cert_chain(settings.kafka_certificate)
    except OSError as error:
        raise InputError(f"kafka_ca and kafka_certificate must name PEM files: {error}") from error
    return context


@asynccontextmanager
async def open_producer(settings: Settings, **options: Any) -> AsyncIterator[AIOKafkaProducer]:
    """A producer whose sends end, one way or the other, within seconds. A retry may write a record twice."""
    usual = {"acks": "all", "request_timeout_ms": TIMEOUT_SECONDS * 1000, "max_batch_size": 1 << 19}
    producer = AIOKafkaProducer(**kafka_options(settings), **usual | options)
    async with _started(producer, producer.stop):
        yield producer


@asynccontextmanager
async def open_consumer(settings: Settings, *topics: str, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
    consumer = new_consumer(settings, *topics, **options)
    async with _started(consumer, consumer.stop):
        yield consumer


def new_consumer(settings: Settings, *topics: str, **options: Any) -> AIOKafkaConsumer:
    """A consumer that starts at the oldest record and commits nothing by itself."""
    usual = {
        "auto_offset_reset": "earliest",
        "enable_auto_commit": False,
        "isolation_level": "read_committed",
        # A worker that is rebuilding, or waiting for Redis, keeps its partitions.
        "max_poll_interval_ms": 3_600_000,
        "rebalance_timeout_ms": 10_000,
        "session_timeout_ms": SESSION_TIMEOUT_SECONDS * 1000,
        "heartbeat_interval_ms": 500,
        "request_timeout_ms": 15_000,
    }
    return AIOKafkaConsumer(*topics, **kafka_options(settings), **usual | options)


@asynccontextmanager
async def open_admin(settings: Settings) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(**kafka_options(settings), request_timeout_ms=15_000)
    async with _started(admin, admin.close):
        yield admin


@asynccontextmanager
async def _started(client: Any, stop: Any) -> AsyncIterator[None]:
    try:
        await client.start()
        yield
    finally:
        # Without a broker, a client would wait for ever to say goodbye.
        with suppress(*OUTAGES):
            await asyncio.wait_for(stop(), 2)


def open_redis(settings: Settings) -> AnyRedis:
    """A client to use with `async with`. It connects at its first command."""
    if not settings.redis:
        raise InputError("Set FIRSTVIEW_REDIS to the URL of a Redis server, such as redis://localhost:6379.")
    options: dict[str, Any] = {
        "socket_timeout": TIMEOUT_SECONDS,
        "socket_connect_timeout": TIMEOUT_SECONDS,
        # One more try replaces a connection that a restart broke. Callers deal with longer outages.
        "retry": Retry(NoBackoff(), 1, (RedisConnectionError,)),
        "protocol": 2,
    }
    try:
        if settings.redis_cluster:
            return RedisCluster.from_url(settings.redis, **options)
        return Redis.from_pool(BlockingConnectionPool.from_url(settings.redis, max_connections=64, **options))
    except ValueError as error:
        raise InputError("FIRSTVIEW_REDIS must be a URL that begins with redis:// or rediss://.") from error


def now_ms() -> int:
    """The time as Kafka's records give it."""
    return time.time_ns() // 1_000_000
