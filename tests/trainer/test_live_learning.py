"""The trainer as a process, with real Kafka and Redis."""

import asyncio
import json
import random
from dataclasses import replace
from functools import partial
from urllib.request import Request, urlopen

import pytest
from learning_support import order, served, views, visit
from pipeline_support import connect, until
from support import eventually, first_list, isolated, new_prefix, run_cli

from firstview.stack import Worker, running
from recommender.generate import generate_shop
from recommender.logs import iter_events
from recommender.store import open_store
from recommender.versions import Position
from schemas.settings.experiments import Arm
from streams.clients import now_ms, open_consumer
from workers.trainer import feed
from workers.trainer.archive import Archive, archive_folder, read_archive


def files_of(folder):
    return {path: path.stat().st_mtime_ns for path in (folder, *folder.rglob("*"))}


@pytest.fixture(scope="module")
def learning(servers, model_folder, tmp_path_factory):
    settings = replace(
        isolated(servers, new_prefix()),
        model=str(model_folder),
        data=str(tmp_path_factory.mktemp("data")),
        refresh_seconds=0.2,
        experiment="same",
        arms={"a": Arm(), "b": Arm()},
    )
    before = files_of(model_folder)
    with running(settings) as stack:
        yield stack
    assert files_of(model_folder) == before


def call(stack, method, path, body=None):
    headers = {"Authorization": f"Bearer {stack.settings.api_key}"}
    with urlopen(
        Request(stack.url + path, body and json.dumps(body).encode(), headers, method=method)
    ) as answer:
        return json.loads(answer.read() or "null")


def sell(stack, *skus, buyers=3):
    events = [
        {"session_id": f"{skus[0]}{n}", "user_id": f"user-{skus[0]}{n}", "timestamp": e.timestamp}
        | {"type": e.type, "sku": e.sku}
        for n in range(buyers)
        for e in order("-", *skus, at=now_ms() - 60_000)
    ]
    assert call(stack, "POST", "/v1/events", events)["accepted"] == len(events)


def recommends(stack, sku, other):
    return other in [item["sku"] for item in first_list(stack.url, stack.settings.api_key, sku)["items"]]


def test_a_new_pair_is_recommended_until_its_buyers_are_erased(learning):
    assert not recommends(learning, "TENT", "PEGS")
    sell(learning, "TENT", "PEGS")
    eventually(lambda: recommends(learning, "TENT", "PEGS"), every=0.3)
    eventually(lambda: "+" in first_list(learning.url, learning.settings.api_key, "TENT")["model"])

    def erasable():
        with read_archive(learning.settings) as archive:
            frames = archive.events().collect(), archive.exposures().collect()
        return [len(each.filter(each["session_id"].str.starts_with("TENT"))) for each in frames]

    eventually(lambda: all(erasable()))
    for path in ("sessions/TENT0", "users/user-TENT1", "users/user-TENT2"):
        call(learning, "DELETE", f"/v1/{path}")
    eventually(lambda: not any(erasable()))
    eventually(lambda: not recommends(learning, "TENT", "PEGS"), every=0.3)


def test_a_rollback_forgets_what_came_since_and_learning_goes_on(learning):
    sell(learning, "STOVE", "GAS")
    eventually(lambda: recommends(learning, "STOVE", "GAS"), every=0.3)
    settings, store = learning.settings, open_store(learning.settings)
    assert not run_cli(
        "models", "rollback", 1, "--data", settings.data, "--prefix", settings.prefix
    ).returncode
    eventually(lambda: store.head().rollback)
    sell(learning, "LAMP", "WICK")
    eventually(lambda: recommends(learning, "LAMP", "WICK"), every=0.3)
    assert not recommends(learning, "STOVE", "GAS")


def test_the_experiment_is_reported(learning):
    first_list(learning.url, learning.settings.api_key, "P0001")

    def sessions():
        try:
            return sum(arm["sessions"] for arm in call(learning, "GET", "/v1/experiment")["arms"])
        except OSError:
            return 0

    eventually(sessions, every=0.3)


async def test_the_feed_notices_a_topic_that_began_anew(settings):
    settings = replace(settings, partitions=1)
    async with (
        connect(settings) as pipeline,
        open_consumer(settings, pipeline.names.topic("events")) as consumer,
    ):

        async def read(positions):
            found = [each async for each in feed.batches(consumer, positions)]
            return sum(len(records) for records, _ in found), found[-1][1] if found else positions

        for n in range(3):
            await pipeline.write(visit(f"s{n}", "A", at=1), True)
        count, positions = await read({})
        assert (count, (await read(positions))[0]) == (3, 0)
        for offset in (2, 1000):
            assert (await read({0: Position(offset, 1)}))[0] == 3


@pytest.mark.slow
def test_a_new_shop_learns_from_nothing_and_earns_a_ranker(settings):
    shop = generate_shop(sessions=4000, products=150, seed=2)
    with running(replace(settings, refresh_seconds=0.5)) as stack:
        store = open_store(stack.settings)
        assert len(first_list(stack.url, settings.api_key, "P0001")["items"]) == 1
        call(stack, "POST", "/v1/products", {"sku": "P0001", "title": "A live title"})

        async def send():
            async with connect(settings) as pipeline:
                await pipeline.write(list(iter_events(shop.events)), True)

        asyncio.run(send())
        assert "promoted" in eventually(lambda: store.head().verdict, timeout=900)
        version = store.head().serving
        assert (version.why, version.has_ranker) == ("new ranker", True)
        eventually(lambda: first_list(stack.url, settings.api_key, "P0001")["model"].startswith(version.name))
        assert len(first_list(stack.url, settings.api_key, "P0001")["items"]) == 20
        assert served(store).catalog["P0001"].title == "A live title"


@pytest.mark.faults
@pytest.mark.parametrize("shared_data", [True, False])
async def test_two_trainers_killed_at_random_count_every_event_once(settings, tmp_path, shared_data):
    settings = replace(settings, model_store=str(tmp_path / "store"), refresh_seconds=0.02, retrain_hours=0)
    own = [replace(settings, data=str(tmp_path / name)) for name in ("aa" if shared_data else "ab")]
    trainers, store, rng, sent = (
        [Worker("trainer", each) for each in own],
        open_store(settings),
        random.Random(0),
        0,
    )

    async def send():
        nonlocal sent
        while True:
            events = visit(f"s{sent}", "A", "B", at=now_ms())
            writes = [pipeline.write(events, True) for _ in range(2)]
            sent += 1
            await asyncio.gather(*writes, asyncio.sleep(0.05))

    async def learnt(count):
        return store.head().versions and views(served(store), "A") >= count

    async with connect(settings) as pipeline:
        sending = asyncio.create_task(send())
        with trainers[0], trainers[1]:
            for _ in range(8 if shared_data else 3):
                goal = sent + 3
                await until(partial(learnt, goal), 300)
                await asyncio.sleep(rng.random() / 3)
                for trainer in trainers:
                    trainer.kill()
                assert await learnt(goal)
                for each in own:
                    assert not Archive(archive_folder(each)).events().collect().is_duplicated().any()
                trainers.reverse()
                trainers[0].start()
                if not shared_data:  # Its lease must run out, and the other's turn begin, before it is back.
                    await until(partial(learnt, sent + 3), 300)
                trainers[1].start()
            sending.cancel()
            await until(partial(learnt, sent), 300)
    assert views(served(store), "A") == sent
    if shared_data:
        assert len(Archive(archive_folder(own[0])).events().collect()) == 2 * sent
