"""Welcome lists through the whole stack."""

import secrets
from contextlib import asynccontextmanager
from dataclasses import replace

import aiohttp
import msgspec
import pytest
from habits import HOUR_MS, order, regulars
from pipeline_support import connect, until
from support import isolated, new_prefix

from firstview.stack import running
from recommender.logs import Log, events_frame
from recommender.returning.training import add_classifier
from recommender.training import train
from schemas.events import DAY_MS, Event
from schemas.histories import KEPT_MS, MAX_MARKS, Mark
from streams.backfill import seed
from streams.clients import now_ms
from streams.history import Histories
from workers.trainer.archive import read_archive


class Shop:
    def __init__(self, stack, http, pipeline):
        self.stack, self.http, self.pipeline = stack, http, pipeline
        self.histories = Histories(pipeline.redis, pipeline.names)

    async def call(self, method, path, body=None, bearer=None):
        headers = {"Authorization": f"Bearer {bearer or self.stack.settings.api_key}"}
        async with self.http.request(method, path, json=msgspec.to_builtins(body), headers=headers) as answer:
            return answer.status, await answer.json(content_type=None)

    async def send(self, events):
        assert (await self.call("POST", "/v1/events", events))[0] == 202
        await self.pipeline.drained()

    async def session(self, **named):
        return (await self.call("POST", "/v1/sessions", named))[1]

    async def greet(self, socket, session, **options):
        """The lists that a hello causes. Frames are answered in order, so an empty one marks their end."""
        await socket.send_json({"token": session["token"], "acks": True, **options})
        await socket.send_json([{"type": "page"}])
        lists = []
        while "ack" not in (message := await socket.receive_json(timeout=60)):
            lists += [message] * ("items" in message)
        return lists

    async def welcome(self, user, **options):
        """The SKUs that a new session of the user's is pushed, or None."""
        async with self.http.ws_connect("/v1/ws") as socket:
            lists = await self.greet(socket, await self.session(user_id=user), **options)
        return [item["sku"] for item in lists[0]["items"]] if lists else None


@asynccontextmanager
async def visiting(stack):
    async with aiohttp.ClientSession(stack.url) as http, connect(stack.settings) as pipeline:
        yield Shop(stack, http, pipeline)


@pytest.fixture(scope="module")
def new_shop(servers):
    """It has no model, so lists go by the share of visits."""
    with running(replace(isolated(servers, new_prefix()), refresh_seconds=0.2, block=("blocked",))) as stack:
        yield stack


@pytest.fixture
async def store(new_shop):
    async with visiting(new_shop) as shop:
        yield shop


@pytest.fixture
def user():
    return f"{{{secrets.token_hex(4)}}}:*"


def past(user, *baskets):
    """A basket a day, ending two days ago."""
    now = now_ms()
    return [event for age, skus in enumerate(baskets, 2) for event in order(user, now - age * DAY_MS, *skus)]


async def test_a_login_brings_a_welcome_until_the_first_view(store, user):
    await store.send(past(user, ["milk", "tea"], ["milk", "jam"], ["milk", "tea"], []))
    anonymous = await store.session()
    async with store.http.ws_connect("/v1/ws") as socket:
        assert await store.greet(socket, anonymous) == []
        session = await store.session(session_id=anonymous["session_id"], user_id=user)
        (welcome,) = await store.greet(socket, session, unseen=True)
        assert welcome["trigger"] == "welcome"
        assert [(item["sku"], item["score"]) for item in welcome["items"]] == [("milk", 0.75), ("tea", 0.5)]
        path = f"/v1/sessions/{session['session_id']}/recommendations"
        assert (await store.call("GET", path, bearer=session["token"]))[1]["items"] == welcome["items"]
        assert (await store.call("GET", path, bearer=anonymous["token"]))[0] == 404

        await socket.send_json([{"type": "view", "sku": "jam"}])
        while "items" not in (first := await socket.receive_json(timeout=60)):
            pass
        assert first["trigger"] == "first_view" and first["revision"] > welcome["revision"]
    await store.pipeline.drained()
    async with store.http.ws_connect("/v1/ws") as socket:
        assert "welcome" not in [each["trigger"] for each in await store.greet(socket, session)]


async def test_the_next_user_on_an_open_socket_gets_a_welcome_of_their_own(store, user):
    async with store.http.ws_connect("/v1/ws") as socket:
        for name, sku in ((user, "tea"), (user + "2", "cake")):
            await store.call("PUT", f"/v1/users/{name}/pins", {"skus": [sku]})
            session = await store.session(session_id=user, user_id=name)
            (welcome,) = await store.greet(socket, session)
            assert [item["sku"] for item in welcome["items"]] == [sku]
            assert await store.greet(socket, session) == []


async def test_nothing_is_sent_unless_a_product_passes_the_threshold_and_the_rules(store, user):
    assert await store.welcome(user) is None
    await store.send(past(user, *[["rare", "blocked", "sold out"]] * 2, *[["blocked", "sold out"]] * 12))
    assert await store.welcome(user) == ["sold out"]
    assert await store.welcome(user, exclude=["sold out"]) is None
    await store.call("POST", "/v1/products", {"sku": "sold out", "available": False})

    async def is_silent():
        return await store.welcome(user) is None

    await until(is_silent)


async def test_a_regular_is_shown_their_own_size_and_scarce_products_are_reserved(store, user):
    sizes = [{"sku": f"sock-{size}", "group_id": "sock"} for size in "SML"]
    await store.call("POST", "/v1/products", [*sizes, {"sku": "last one", "capacity": 1}])

    async def is_listed():
        return (await store.call("GET", "/v1/stats"))[1]["products"] >= 4

    await until(is_listed)
    await store.send(past(user, ["sock-M", "last one"], ["sock-L", "last one"], ["sock-L"]))
    assert await store.welcome(user) == ["sock-M", "last one"]
    assert await store.welcome(user) == ["sock-M"]


async def test_pins_lead_even_without_a_history_and_need_the_key(store, user):
    path, pins = f"/v1/users/{user}/pins", {"skus": ["tea", "cake"]}
    token = (await store.session(user_id=user))["token"]
    assert (await store.call("PUT", path, pins, bearer=token))[0] == 403
    assert (await store.call("PUT", path, {"skus": ["a"] * 21}))[0] == 400
    assert (await store.call("PUT", path, pins))[0] == 204
    assert await store.call("GET", path) == (200, pins)
    assert await store.welcome(user) == ["tea", "cake"]
    await store.send(past(user, ["milk", "tea"], ["milk", "tea"]))
    assert await store.welcome(user) == ["tea", "cake", "milk"]
    await store.call("PUT", path, {"skus": []})
    assert await store.welcome(user) == ["milk", "tea"]


async def test_a_history_is_bounded_expires_and_counts_a_repeat_once(store, user):
    async def keys():
        return {key for key in await store.pipeline.keys() if ":history." in key or ":owners." in key}

    await store.pipeline.drained()
    before, now = await keys(), now_ms()
    await store.send([Event("stranger", now, "purchase", "milk"), *order(user, now - 62 * DAY_MS, "milk")])
    assert await keys() == before
    events = order(user, now - DAY_MS, "a / é", session="once")
    await store.send(events)
    await store.send(events)
    assert await store.histories.read(user) == [(now - DAY_MS, ""), (now - DAY_MS, "a / é")]
    await store.histories.add(Mark(user, "crawl", now - age, "x") for age in range(2 * MAX_MARKS))
    assert [time for time, _ in await store.histories.read(user)] == list(range(now - MAX_MARKS + 1, now + 1))
    assert all([0 < await store.pipeline.redis.pttl(key) <= KEPT_MS for key in await keys()])


async def test_the_archive_restores_histories_but_not_what_was_erased(store, user):
    other = f"other-{user}"
    kept, erased = past(user, ["milk", "tea"], ["milk", "tea"], ["milk"]), past(other, ["jam"], ["jam"])
    await store.send(kept + erased)
    for each in (user, other):
        await store.call("PUT", f"/v1/users/{each}/pins", {"skus": ["cake"]})

    async def is_archived():
        with read_archive(store.stack.settings) as archive:
            archived = archive.events().collect().select("session_id", "timestamp", "sku").rows()
        return {(event.session_id, event.timestamp, event.sku) for event in kept + erased} <= set(archived)

    await until(is_archived)
    assert (await store.call("DELETE", f"/v1/users/{other}"))[0] == 204
    assert (await store.call("DELETE", f"/v1/sessions/{kept[0].session_id}"))[0] == 204
    assert await store.histories.read(other) == []
    assert await store.welcome(user) == ["cake", "milk"]

    # Only histories go, so the session agents see no loss and the archive alone can bring them back.
    redis = store.pipeline.redis
    lost = [
        key for key in await store.pipeline.keys() if any(kind in key for kind in (":history.", ":restored."))
    ]
    await redis.delete(*lost)

    async def has_purchases():  # The visit that was just welcomed may leave its own mark first.
        return any(sku for _, sku in await store.histories.read(user))

    await until(has_purchases)
    assert await store.welcome(user) == ["cake", "milk"]
    assert await seed(store.stack.settings, events_frame(erased)) == 0
    assert await store.histories.read(other) == []
    assert await store.welcome(other) is None


async def test_a_models_classifier_welcomes_the_users_of_a_seeded_log(servers, tmp_path):
    hour = now_ms() // HOUR_MS
    zone = f"Etc/GMT{(hour - 8 + 12) % 24 - 12:+d}"  # Where it is morning now.
    events = events_frame(regulars(start=(hour - 8) * HOUR_MS - 85 * DAY_MS))
    model = train(Log(events))
    add_classifier(model, events, zone)
    model.save(tmp_path / "model")
    settings = replace(isolated(servers, new_prefix()), model=str(tmp_path / "model"), welcome_threshold=0.6)
    with running(settings, ("sessions", "scorer", "gateway")) as stack:
        async with visiting(stack) as shop:
            assert await shop.welcome("user3") is None
            assert await seed(stack.settings, events)
            assert await shop.pipeline.lists() == {}
            assert await shop.welcome("user3") == ["coffee"]
