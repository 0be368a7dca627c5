import asyncio
import gc
import time
from contextlib import ExitStack
from dataclasses import replace

import aiohttp
import pytest
from gateway_client import close_code, connect, receive, until
from rankings import ranked, skus

from firstview.servers import Kafka, Redis
from firstview.stack import Worker
from streams.lists import Lists
from workers.gateway import sockets
from workers.gateway.limits import MAX_SOCKETS_A_SESSION

VIEW = {"type": "view", "sku": "A"}


async def test_every_socket_on_every_gateway_gets_the_latest_list_then_each_newer_one(
    gateway, another_gateway, session
):
    token = await gateway.token(session)
    await gateway.publish(ranked(session, "A", 1), ranked(session, "A", 2), ranked(f"{session}x", "A", 99))
    opened = [await each.socket(token) for each in (gateway, gateway, await another_gateway())]
    assert [(await receive(socket))["revision"] for socket in opened] == [2, 2, 2]
    await opened.pop(0).close()
    await gateway.publish(*(ranked(session, "A", revision) for revision in (4, 3, 4, 5, 6)))
    for socket in opened:
        assert [(await receive(socket))["revision"] for _ in range(3)] == [4, 5, 6]


async def test_a_session_is_forgotten_when_its_last_socket_closes(gateway, session):
    async def listeners():
        return (await gateway.redis.pubsub_numsub(gateway.names.key("list", session)))[0][1]

    async def nobody():
        return not await listeners()

    socket = await gateway.socket(await gateway.token(session))
    await until(listeners)
    await socket.close()
    await until(nobody)


async def test_by_default_only_bad_events_are_answered(gateway, session):
    socket = await gateway.socket(await gateway.token(session))
    await socket.send_json(VIEW)
    await socket.send_json([{"type": "search", "query": "token"}, {"type": "jump"}])
    assert "At index 1" in (await receive(socket))["error"]
    assert [event.type for event in await gateway.stored_events(session)] == ["view", "search"]


async def test_acks_come_in_order(gateway, session):
    socket = await gateway.socket(await gateway.token(session), acks=True)
    for frame in ([VIEW, VIEW], {"type": "purchase", "sku": "A"}, "nonsense", VIEW):
        await socket.send_json(frame)
    assert await receive(socket) == {"ready": True}
    answers = [await receive(socket) for _ in range(4)]
    outcomes = [(each["ack"], each.get("accepted") or each["status"]) for each in answers]
    assert outcomes == [(1, 2), (2, 403), (3, 400), (4, 1)]


async def test_a_later_hello_replaces_the_options_but_not_the_session(gateway, session):
    token = await gateway.token(session)
    await gateway.publish(ranked(session, "ABC"))
    socket = await gateway.socket(token, limit=1)
    assert skus((await receive(socket))["items"]) == ["A"]
    await socket.send_json({"token": token, "limit": 2, "exclude": ["A"]})
    assert skus((await receive(socket))["items"]) == ["B", "C"]
    await socket.send_json({"token": await gateway.token("someone else")})
    assert await close_code(socket) == 4403


@pytest.mark.parametrize(
    ("first", "code"),
    [('{"token": "x"}', 4401), ('{"type": "view"}', 4401), ("?", 4401), (" " * 300_000, 1009)],
    ids=range(4),
)
async def test_a_socket_that_does_not_authenticate_is_closed(gateway, first, code):
    socket = await gateway.http.ws_connect("/v1/ws")
    await socket.send_str(first)
    assert await close_code(socket) == code


async def test_silence_and_expiry_close_a_socket_and_renewal_keeps_it(gateway, another_gateway, monkeypatch):
    brief = await another_gateway(token_seconds=2)
    await gateway.publish(ranked("brief", "A", 1))
    lasting = await gateway.token("brief")

    async def opened():
        socket = await brief.socket(await brief.token("brief"))
        return (await socket.receive()).type is aiohttp.WSMsgType.TEXT and socket

    renewed = await until(opened)
    await renewed.send_json({"token": lasting})
    expiring = await until(opened)
    monkeypatch.setattr(sockets, "HELLO_SECONDS", 0.1)
    assert await close_code(await brief.http.ws_connect("/v1/ws")) == 4401
    assert await close_code(expiring) == 4401
    await gateway.publish(ranked("brief", "A", 2))
    assert (await receive(renewed))["revision"] == 2


async def test_sockets_are_limited_and_told_of_a_shutdown(another_gateway, session):
    gateway = await another_gateway(max_sockets=MAX_SOCKETS_A_SESSION + 1)
    token = await gateway.token(session)
    opened = [await gateway.socket(token, acks=True) for _ in range(MAX_SOCKETS_A_SESSION)]
    assert [await receive(socket) for socket in opened] == [{"ready": True}] * len(opened)
    last = await gateway.http.ws_connect("/v1/ws")
    with pytest.raises(aiohttp.WSServerHandshakeError, match="503"):
        await gateway.http.ws_connect("/v1/ws")
    await last.send_json({"token": token})
    assert await close_code(last) == 4429
    gateway.stop()
    assert {await close_code(socket) for socket in opened} == {1001}


async def test_a_client_that_stops_reading_skips_lists_and_holds_no_one_up(gateway, session):
    token, count = await gateway.token(session), 200
    stalled, reading = await gateway.socket(token, limit=1000), await gateway.socket(token, limit=1)
    many = [f"{n:0200}" for n in range(300)]
    for revision in range(1, count + 1):
        await gateway.publish(ranked(session, many, revision))
        assert (await receive(reading))["revision"] == revision
    revisions = [0]
    while revisions[-1] < count:
        revisions.append((await receive(stalled))["revision"])
    assert revisions == sorted(set(revisions)) and len(revisions) < count


async def test_pushes_are_timed_for_prometheus(another_gateway, session):
    gateway = await another_gateway()
    await gateway.publish(ranked(session, "A", 1, arrived=1.0))
    socket = await gateway.socket(await gateway.token(session))
    await receive(socket)
    await gateway.publish(ranked(session, "A", 2, arrived=time.time() * 1000))
    await receive(socket)
    _, text = await gateway.call("GET", "/metrics", gateway.key)
    assert "firstview_event_to_push_seconds_count 1.0" in text and "firstview_sockets 1.0" in text


async def test_a_socket_catches_up_after_an_outage_and_never_goes_back(another_gateway, session, tmp_path):
    with Redis(tmp_path) as redis:
        gateway = await another_gateway(redis=redis.address)
        socket = await gateway.socket(await gateway.token(session))
        await gateway.publish(ranked(session, "A", 5))
        assert (await receive(socket))["revision"] == 5

        unheard = gateway.redis.pipeline(transaction=True)
        unheard.client_kill_filter(_type="pubsub")
        for command in Lists(gateway.redis, gateway.names).storing([ranked(session, "A", 6)], 60):
            unheard.execute_command(*command)
        await unheard.execute()
        assert (await receive(socket))["revision"] == 6

        redis.kill()
        assert (await gateway.read(session))[0] == 503
        redis.wipe()
        await asyncio.to_thread(redis.start)
        await gateway.publish(ranked(session, "A", 3))
        second = await gateway.socket(await gateway.token(session))
        assert (await receive(second))["revision"] == 3
        await gateway.publish(ranked(session, "A", 7))
        assert (await receive(socket))["revision"] == 7


@pytest.mark.faults
async def test_nothing_is_acknowledged_while_kafka_is_down(settings, session, tmp_path):
    with ExitStack() as exits:
        kafka = exits.enter_context(Kafka(tmp_path))
        settings = replace(settings, kafka=kafka.address)
        exits.enter_context(Worker("gateway", settings))
        async with connect(settings) as gateway:
            token = await gateway.token(session)
            kafka.kill()
            socket = await gateway.socket(token, acks=True)
            await socket.send_json(VIEW)
            answers = await asyncio.gather(
                gateway.call("POST", "/v1/events", token, json=VIEW),
                gateway.call("POST", "/v1/products", gateway.key, json={"sku": "A"}),
                gateway.call("DELETE", "/v1/users/u", gateway.key),
            )
            assert [status for status, _ in answers] == [503] * 3
            assert [await receive(socket) for _ in range(2)][1]["status"] == 503
            await asyncio.to_thread(kafka.start)

            async def accepted(path, body):
                return (await gateway.call("POST", path, gateway.key, json=body))[0] == 202

            async def refilled():
                return "new" in skus((await gateway.read(session))[1]["items"])

            await until(lambda: accepted("/v1/events", VIEW | {"session_id": session, "sku": "after"}))
            assert "after" in [event.sku for event in await gateway.stored_events(session)]
            await gateway.publish(ranked(session, "A"))
            await until(lambda: accepted("/v1/products", {"sku": "new"}))
            await until(refilled)


async def test_a_closed_socket_is_freed_without_the_garbage_collector(another_gateway, session):
    def responses():
        return sum(type(each) is aiohttp.web.WebSocketResponse for each in gc.get_objects())

    async def freed():
        return responses() <= before

    gateway = await another_gateway()
    await gateway.publish(ranked(session, "A", 1))
    gc.collect()
    gc.disable()
    try:
        before = responses()
        socket = await gateway.socket(await gateway.token(session))
        await receive(socket)
        assert responses() == before + 1
        await socket.close()
        await until(freed)
    finally:
        gc.enable()
