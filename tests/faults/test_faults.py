"""Under a running replay, a fault changes no list. Run these with `make faults`."""

import asyncio
import os
import random
import time
from dataclasses import replace

import psutil
import pytest
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from pipeline_support import Offline, connect, exact_settings, until
from rig import rigged

from firstview.servers import Kafka, Redis
from firstview.stack import Worker, running
from recommender.generate import generate_shop
from schemas.events import Event
from schemas.settings import Settings
from streams import sessions
from streams.clients import open_admin

pytestmark = pytest.mark.faults

WORKERS = ("sessions", "scorer", "gateway")
FAULTS = [
    *(("kill", name) for name in WORKERS),
    *((fault, name) for fault in ("freeze", "join_and_leave") for name in ("sessions", "scorer")),
    ("fail_writes",),
    ("restart_redis",),
    ("empty_redis",),
    ("roll_redis_back",),
    ("kill_kafka",),
]


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka"), durable=False) as kafka:
        yield kafka


@pytest.fixture(scope="module")
def offline(model_folder):
    return Offline(model_folder)


@pytest.fixture
def redis(tmp_path):
    with Redis(tmp_path / "redis") as redis:
        yield redis


@pytest.fixture
def settings(kafka, redis, model_folder):
    return exact_settings(Settings(kafka=kafka.address, redis=redis.address), model_folder)


@pytest.fixture
def stack(settings):
    with running(settings, WORKERS) as stack:
        yield stack


@pytest.fixture
async def rig(stack, kafka, redis):
    async with rigged(stack, kafka, redis) as rig:
        yield rig


def view(session_id, timestamp=1):
    return Event(session_id, timestamp, "view", f"P{timestamp % 100 + 3:04}")


async def status(rig, path):
    async with rig.web.get(path) as response:
        return response.status, await response.text()


@pytest.mark.parametrize("fault", FAULTS, ids=" ".join)
async def test_a_fault_changes_no_list(rig, shop, offline, fault):
    await rig.survives(shop.events.head(6000), offline, [fault])
    killed = [fault[1]] if fault[0] == "kill" else []
    assert [name for name, _ in rig.stack.supervisor.exits] == killed


async def test_random_faults_lose_nothing(settings, kafka, redis, offline):
    """`FAULTS=50 EVENTS=1000000` is the full run, and `SEED` gives other faults."""
    count, size, seed = (
        int(os.environ.get(*each)) for each in (("FAULTS", 8), ("EVENTS", 30_000), ("SEED", 1))
    )
    events = generate_shop(sessions=size // 4, products=300, seed=1).events.head(size)
    assert len(events) == size
    faults = random.Random(seed).choices(FAULTS, k=count)
    print(*faults, sep="\n")
    with running(settings, ("sessions", "sessions", "scorer", "scorer", "gateway")) as stack:
        async with rigged(stack, kafka, redis) as rig:
            await rig.survives(events, offline, faults)


@pytest.mark.parametrize("name", ["sessions", "scorer"])
async def test_a_killed_workers_partitions_move_within_ten_seconds(rig, name):
    own = rig.stack.pids[name]
    everything = sorted(await rig.served_by(own))
    with Worker(name, rig.stack.settings) as second:

        async def shared():
            first, other = await rig.served_by(own), await rig.served_by(second.pid)
            return first and other and sorted(first + other) == everything

        await until(shared)
        second.kill()
        killed_at = time.monotonic()
        await rig.pipeline.write([view(f"s{n}") for n in range(50)])

        async def all_listed():
            return sum(":list:" in key for key in await rig.pipeline.keys()) == 50

        await until(all_listed)
        print(f"Lists from every partition after {time.monotonic() - killed_at:.1f} s")
        assert time.monotonic() - killed_at < 10


async def test_without_kafka_the_gateway_says_503_and_keeps_what_it_accepted(rig):
    answers = {}

    async def post(session_id):
        async with rig.web.post(
            "/v1/events", json={"session_id": session_id, "type": "view", "sku": "P0003"}
        ) as response:
            answers[session_id] = response.status

    async def ready():
        return (await status(rig, "/readyz"))[0] == 200

    async def traffic():
        async with asyncio.TaskGroup() as posts:
            for n in range(300):
                posts.create_task(post(f"s{n}"))
                await asyncio.sleep(0.02)

    posting = asyncio.create_task(traffic())
    await asyncio.sleep(1)
    rig.kafka.kill()
    await posting
    assert (answers["s299"], await ready()) == (503, False)
    rig.kafka.start()
    await until(ready)
    await post("after")
    assert (answers["s0"], answers["after"], set(answers.values())) == (202, 202, {202, 503})
    assert {id_ for id_, answer in answers.items() if answer == 202} <= (await rig.pipeline.lists()).keys()


async def test_readiness_fails_while_there_is_lag_and_offsets_stand_still(rig):
    async def allow_requests_of(size):
        config = {"max.message.bytes": str(size)}
        async with open_admin(rig.stack.settings) as admin:
            await admin.alter_configs(
                [ConfigResource(ConfigResourceType.TOPIC, rig.pipeline.names.topic("requests"), config)]
            )

    async def answers(code, text=""):
        found, body = await status(rig, "/readyz")
        return found == code and text in body

    await allow_requests_of(1)
    await asyncio.sleep(1)
    for timestamp in range(3):
        await rig.pipeline.write([view("s", timestamp)])
    await until(lambda: answers(503, "Records are waiting"))
    assert 'firstview_lag_records{stage="sessions"} 3.0' in (await status(rig, "/metrics"))[1]
    await allow_requests_of(1 << 20)
    await until(lambda: answers(200))
    assert len((await rig.pipeline.lists())["s"]) == 3


async def test_a_worker_to_which_faust_stops_delivering_ends(settings, monkeypatch):
    async def nothing(*_, **__):
        await asyncio.sleep(0.1)
        return {}

    monkeypatch.setattr("streams.faust_consumer.Consumer._getmany", nothing)
    monkeypatch.setattr("streams.sessions.ROUND_SECONDS", 0.1)
    async with connect(settings) as pipeline:
        await pipeline.write([view("s")])
    with pytest.raises(RuntimeError, match="no longer delivers"):
        await asyncio.wait_for(sessions._run(settings), 120)


async def test_memory_returns_to_its_baseline_after_100000_one_event_sessions(settings, redis):
    with running(replace(settings, session_seconds=5), WORKERS) as stack:
        async with rigged(stack) as rig:

            async def memory_after(prefix, count):
                for start in range(0, count, 5000):
                    await rig.pipeline.write([view(f"{prefix}{n}") for n in range(start, start + 5000)])
                await rig.pipeline.drained()

                async def expired():
                    return all(":checkpoint" in key or ":worker" in key for key in await rig.pipeline.keys())

                await until(expired)
                await asyncio.sleep(2)
                workers = {name: psutil.Process(stack.pids[name]).memory_info().rss for name in WORKERS}
                return workers | {"redis": (await rig.pipeline.redis.info("memory"))["used_memory_dataset"]}

            # Caches and allocators first reach their working size.
            baseline, after = await memory_after("warm", 50_000), await memory_after("s", 100_000)
    print({name: f"{baseline[name] / 1e6:.0f} MB, then {after[name] / 1e6:.0f} MB" for name in after})
    assert after.pop("redis") < baseline["redis"] + 2e6
    assert all(after[name] < baseline[name] * 1.1 + 10e6 for name in after)


async def test_a_crawler_with_20000_views_holds_up_no_one(settings):
    with running(replace(settings, deadline_ms=Settings().deadline_ms), WORKERS) as stack:
        async with rigged(stack) as rig:
            for start in range(0, 20_000, 1000):
                crawled = [view("crawler", n) for n in range(start, start + 1000)]
                await rig.pipeline.write([*crawled, *(view(f"s{start + n}") for n in range(8))])
            lists = await rig.pipeline.lists()
            crawler = lists.pop("crawler")
            assert (crawler[0].trigger, crawler[-1].timestamp) == ("first_view", 19_999)
            assert len(crawler) < 5000
            assert [(each.trigger, each.fallback) for [each] in lists.values()] == [
                ("first_view", False)
            ] * 160
            assert await rig.pipeline.redis.strlen(rig.pipeline.names.key("session.1", "crawler")) < 2000
