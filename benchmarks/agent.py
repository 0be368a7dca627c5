"""Events per CPU-second of the session agent, beside two plain Faust agents on the same records."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import count, islice
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import faust
import uvloop
from msgspec import msgpack, structs

from benchmarks.bench import Bench
from schemas.events import Event
from schemas.settings import Settings
from streams.clients import open_producer, open_redis
from streams.context import open_context
from streams.records import Record, pack
from streams.topics import open_topics
from streams.tracker import Tracker
from streams.writer import send

PACKED_EVENTS = 200_000
SINGLE_EVENTS = 60_000
PLAIN_EVENTS = 15_000
EVENTS_A_RECORD = 100


def run(bench: Bench) -> None:
    from recommender.logs import iter_events

    log = list(iter_events(bench.history.events.head(PACKED_EVENTS).sort("timestamp", maintain_order=True)))
    laps = (
        structs.replace(event, session_id=f"{event.session_id}-{lap}") for lap in count() for event in log
    )
    events = list(islice(laps, PACKED_EVENTS))

    def rate(agent: str, size: int, packed: bool = False) -> float:
        settings = bench.settings()
        uvloop.run(_fill(settings, events[:size], packed))
        # A process of its own, so that all its CPU time is the agent's.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            return process.submit(measure, agent, settings, size).result()

    packed, plain = rate("ours", PACKED_EVENTS, packed=True), rate("plain", PLAIN_EVENTS)
    bench.report(f"Session agent with Redis, {EVENTS_A_RECORD} events a record", packed, "events/CPU-s")
    bench.report("Plain Faust agent with a Redis round trip per event", plain, "events/CPU-s")
    bench.report("Session agent over the plain one", packed / plain, "x")
    single, empty = rate("ours", SINGLE_EVENTS), rate("empty", SINGLE_EVENTS)
    bench.report("Session agent with Redis, one event a record", single, "events/CPU-s")
    bench.report("Empty Faust agent, one event a record", empty, "events/CPU-s")
    bench.report("Session agent over the empty one", 100 * single / empty, "%")


async def _fill(settings: Settings, events: list[Event], packed: bool) -> None:
    names = await open_topics(settings)
    topic, step = names.topic("events"), EVENTS_A_RECORD * names.partitions
    async with open_producer(settings) as producer:
        for some in (events[at : at + step] for at in range(0, len(events), step)):
            singles = (
                Record(
                    topic, names.partition(event.session_id), event.session_id.encode(), msgpack.encode(event)
                )
                for event in some
            )
            await send(producer, pack(names, some, whole=True) if packed else singles)


def measure(agent: str, settings: Settings, size: int) -> float:
    return uvloop.run(_ours(settings, size) if agent == "ours" else _plain(settings, size, agent == "plain"))


async def _ours(settings: Settings, size: int) -> float:
    async with open_context(settings, "sessions") as context:
        tracker = Tracker(context)
        running = asyncio.create_task(context.run(tracker.app.serve(), tracker.run()))
        rate = await _clock(lambda: context.heartbeat.counts["events"], size)
        running.cancel()
        await asyncio.wait([running])
        return rate


async def _plain(settings: Settings, size: int, with_redis: bool) -> float:
    """Faust as its tutorial uses it, with the buffer that makes it fastest."""
    done = 0
    with TemporaryDirectory() as folder:
        app = faust.App(
            settings.prefix,
            env={},
            broker=f"kafka://{settings.kafka}",
            datadir=folder,
            web_enabled=False,
            topic_disable_leader=True,
            stream_buffer_maxsize=100_000,
        )
        redis = open_redis(settings)

        async def agent(stream: faust.StreamT[bytes]) -> None:
            nonlocal done
            async for value in stream:
                if with_redis:
                    event = msgpack.decode(value, type=Event)
                    await redis.set(f"{settings.prefix}:{event.session_id}", value, ex=60)
                done += 1

        app.agent(app.topic(f"{settings.prefix}.events", key_serializer="raw", value_serializer="raw"))(agent)
        async with redis, app:
            return await _clock(lambda: done, size)


async def _clock(done: Callable[[], int], size: int) -> float:
    """Counts from the last look at which nothing was done: without start-up, but with the first batch."""
    began = time.process_time()
    async with asyncio.timeout(300):
        while not done():
            began = time.process_time()
            await asyncio.sleep(0.1)
        while done() < size:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return size / (time.process_time() - began)
