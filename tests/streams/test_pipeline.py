"""Real Kafka, Redis and worker processes, from the events topic to the stored list."""

import asyncio
import random
import zlib

import psutil
import pytest
from msgspec import json, msgpack, structs
from pipeline_support import Offline, connect, content, exact_settings, read_topic, until

from firstview.stack import running
from recommender.logs import events_frame, iter_sessions
from schemas.events import Event
from streams.clients import open_producer
from streams.roundtrip import round_trip


@pytest.fixture(scope="module")
def workers(servers, model_folder):
    with running(exact_settings(servers, model_folder), ("sessions", "scorer")) as stack:
        yield stack
        assert not stack.supervisor.exits


@pytest.fixture(scope="module")
def offline(model_folder):
    return Offline(model_folder)


@pytest.fixture
async def pipeline(workers):
    async with connect(workers.settings) as pipeline:
        yield pipeline


@pytest.fixture
def visits(shop, prefix):
    """Some of the shop's sessions, under ids that no other test uses."""
    sessions = iter_sessions(shop.events.head(400))
    return [
        structs.replace(e, session_id=f"{prefix}{{{e.session_id}}}:*/") for each in sessions for e in each
    ]


def view(session_id, timestamp, sku="P0001", **more):
    return Event(session_id, timestamp, "view", sku, **more)


async def test_a_log_gets_the_same_lists_as_offline(workers, offline, visits):
    events, found = events_frame(visits), {}
    expected = offline.lists(events, workers.settings)
    await round_trip(
        workers.settings, events, lambda each: found.setdefault(each.session_id, []).append(each)
    )
    assert len(expected) > 30
    assert {id_: list(map(content, found[id_])) for id_ in expected} == expected


async def test_events_twice_late_keyless_misplaced_or_on_typed_topics_end_in_the_same_lists(
    pipeline, offline, visits
):
    rng, names, send = random.Random(1), pipeline.names, pipeline.producer.send
    for event in rng.sample(visits * 2, 2 * len(visits)):
        key, value = event.session_id.encode(), rng.choice([json, msgpack]).encode(event)
        typed = event.type if event.type in ("view", "cart", "purchase", "search") else "events"
        librdkafka = zlib.crc32(key) % names.partitions
        topic, key, partition = rng.choice(
            [("events", key, None), ("events", None, None), ("events", key, librdkafka), (typed, None, None)]
        )
        await send(names.topic(topic), value, key, partition)
    await pipeline.producer.flush()

    found = await pipeline.lists()
    expected = offline.lists(events_frame(visits), pipeline.settings, last_only=True)
    stored = await pipeline.stored(expected, offline.catalog)
    for session_id, [(timestamp, _, items)] in expected.items():
        assert stored[session_id] == found[session_id][-1]
        assert (stored[session_id].timestamp, stored[session_id].items) == (timestamp, items)
        assert "first_view" not in [each.trigger for each in found[session_id][1:]]


async def test_bad_records_are_rejected_with_their_place_and_the_good_ones_kept(pipeline, prefix):
    good = [json.encode(view(prefix, timestamp)) for timestamp in range(4)]
    ahead = json.encode(view(prefix, 4_000_000_000_000))
    values = [good[0], b"\xff\x00", None, b"[%s,null,%s]" % (good[1], good[2]), ahead, b'{"type":7}', good[3]]
    for topic in ("events", "view"):
        name = pipeline.names.topic(topic)
        sent = [await pipeline.producer.send_and_wait(name, value, prefix.encode()) for value in values]
        await pipeline.drained()
        rejected = {
            each["place"]: each
            for each in await read_topic(pipeline.settings, pipeline.names.topic("rejected"))
        }
        found = [rejected.get(f"{name}, partition {each.partition}, offset {each.offset}") for each in sent]
        assert [bool(each and each["reason"]) for each in found] == [
            False,
            True,
            True,
            True,
            True,
            True,
            False,
        ]
        assert (found[3]["index"], "ahead" in found[4]["reason"]) == (1, True)
    assert [timestamp for timestamp, *_ in (await pipeline.session(prefix)).steps] == [0, 1, 2, 3]


async def test_an_empty_redis_gets_its_state_and_lists_back_but_nothing_erased(pipeline, offline, prefix):
    kept, gone, user, of_user, anew = (
        f"{prefix}-{name}" for name in ("kept", "gone", "user", "visit", "anew")
    )
    await pipeline.write([view(id_, 1) for id_ in (kept, gone, of_user, anew)])
    await pipeline.write([view(kept, 2, "P0003"), view(of_user, 2, user_id=user), view(of_user, 3)])
    await pipeline.drained()
    await pipeline.erase("session", gone, anew)
    await pipeline.erase("user", user)
    assert {key.rpartition(":")[2] for key in await pipeline.keys() if f":{prefix}-" in key} == {kept}

    await asyncio.sleep(0.002)  # An erasure covers its own millisecond.
    await pipeline.write([view(anew, 9, "P0005", user_id=user)])
    await pipeline.drained()
    ids = (kept, gone, of_user, anew)
    lists, states = await pipeline.stored(ids, offline.catalog), [await pipeline.session(id_) for id_ in ids]
    assert (lists.keys(), states[3].steps) == ({kept, anew}, [(9, 0, "P0005")])

    await pipeline.lose_redis()
    await pipeline.write([view(kept, 3, "P0005")])

    async def whole_again():
        return sum(":checkpoint" in key for key in await pipeline.keys()) == 2 * pipeline.names.partitions

    found = await pipeline.lists()
    await until(whole_again)
    await until(lambda: pipeline.stored([anew], offline.catalog))
    await until(lambda: pipeline.session(anew))
    assert await pipeline.stored(ids, offline.catalog) == {kept: found[kept][-1], anew: lists[anew]}
    assert [await pipeline.session(id_) for id_ in ids[1:]] == states[1:]
    whole = events_frame([view(kept, 1), view(kept, 2, "P0003"), view(kept, 3, "P0005")])
    assert list(map(content, found[kept])) == offline.lists(whole, pipeline.settings)[kept]


async def test_events_of_an_erased_user_that_were_still_on_their_way_leave_nothing(pipeline, workers, prefix):
    await pipeline.write([view(prefix, 1)])
    await pipeline.drained()
    agent = psutil.Process(workers.pids["sessions"])
    agent.suspend()
    try:
        await pipeline.write([view(prefix, 2, user_id=prefix)])
        await pipeline.erase("user", prefix)
    finally:
        agent.resume()
    await pipeline.drained()

    async def erased():
        return not [key for key in await pipeline.keys() if key.endswith(prefix)]

    await until(erased)


async def test_compressed_records_are_read_and_aborted_ones_are_not(pipeline, prefix):
    topic, key = pipeline.names.topic("events"), prefix.encode()
    for timestamp, codec in enumerate(("gzip", "snappy", "lz4", "zstd")):
        async with open_producer(pipeline.settings, compression_type=codec) as producer:
            await producer.send_and_wait(topic, json.encode([view(prefix, timestamp)] * 20), key)
    async with open_producer(
        pipeline.settings, transactional_id=prefix, request_timeout_ms=60_000
    ) as producer:
        for timestamp, end in enumerate([producer.commit_transaction, producer.abort_transaction] * 2, 4):
            await producer.begin_transaction()
            await producer.send_and_wait(topic, json.encode(view(prefix, timestamp)), key)
            await end()
    await pipeline.drained()
    assert [timestamp for timestamp, *_ in (await pipeline.session(prefix)).steps] == [0, 1, 2, 3, 4, 6]


async def test_every_key_of_a_session_expires(pipeline, prefix):
    await pipeline.write([view(prefix, 1, user_id=prefix)])
    await pipeline.drained()
    keys = [key for key in await pipeline.keys() if ":checkpoint" not in key and ":worker" not in key]
    assert sum(key.endswith(prefix) for key in keys) == 3
    assert all([0 < await pipeline.redis.ttl(key) <= pipeline.settings.session_seconds for key in keys])


def test_the_workers_listen_on_no_port(workers):
    for name in ("sessions", "scorer"):
        connections = psutil.Process(workers.pids[name]).net_connections()
        assert psutil.CONN_LISTEN not in [each.status for each in connections]


async def test_a_user_erased_in_a_rush_of_events_leaves_nothing_and_others_lose_none(pipeline, prefix):
    """Batches that follow each other closely are not in Redis yet when the erasure comes."""
    kept = f"{prefix}-kept"
    for round_ in range(10):
        for step in range(3):
            time = 3 * round_ + step
            await pipeline.write(
                [view(kept, time), view(f"{round_}-{prefix}", time, user_id=f"u{round_}{prefix}")]
            )
        await pipeline.erase("user", f"u{round_}{prefix}")
    await pipeline.drained()

    async def erased():
        return not [key for key in await pipeline.keys() if key.endswith(prefix)]

    await until(erased)
    assert [time for time, *_ in (await pipeline.session(kept)).steps] == list(range(30))
