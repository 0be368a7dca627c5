import asyncio
import json
import re
import time

import jwt
import msgspec
import pytest
from gateway_client import until
from rankings import ranked, skus

from schemas.errors import InputError
from schemas.settings import Settings
from streams.clients import open_producer
from workers.gateway import run, tokens
from workers.gateway.refusal import Refusal

VIEW = {"type": "view", "sku": "A"}


async def test_anyone_gets_a_random_session_but_only_the_key_names_one(gateway):
    (_, first), (_, second) = [await gateway.call("POST", "/v1/sessions") for _ in range(2)]
    assert first["session_id"] != second["session_id"]
    for body in ({"session_id": "mine"}, {"user_id": "boss"}):
        assert (await gateway.call("POST", "/v1/sessions", json=body))[0] == 403
        assert (await gateway.call("POST", "/v1/sessions", first["token"], json=body))[0] == 403
    assert (await gateway.call("POST", "/v1/sessions", gateway.key, json={"session": "typo"}))[0] == 400


async def test_a_renewed_token_keeps_its_session_and_says_who_the_user_is(gateway, session):
    _, renewed = await gateway.call("POST", "/v1/sessions", await gateway.token(session, user_id="ann"))
    before = time.time() * 1000
    claimed = VIEW | {"user_id": "boss", "source": "till"}
    assert (await gateway.call("POST", "/v1/events", renewed["token"], json=claimed))[0] == 202
    (event,) = await gateway.stored_events(session)
    assert (event.user_id, event.source) == ("ann", "browser")
    assert before - 1 <= event.timestamp <= time.time() * 1000


async def test_a_token_reaches_only_its_own_session_and_reports_no_purchase(gateway, session):
    token = await gateway.token(session)
    for wrong in (VIEW | {"session_id": "other"}, {"type": "purchase", "sku": "A"}):
        assert (await gateway.call("POST", "/v1/events", token, json=[VIEW, wrong]))[0] == 403
    assert await gateway.stored_events(session) == []
    await gateway.publish(ranked("other", "A"))
    assert (await gateway.read("other", token))[0] == 403


async def test_every_closed_route_refuses_strangers_and_those_for_the_key_refuse_tokens(gateway, session):
    token = await gateway.token(session)
    _, document = await gateway.call("GET", "/openapi.json")
    open_to_all = set()
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            url = path.replace("{id}", session)
            if {} in operation["security"]:
                open_to_all.add(path)
                continue
            assert (await gateway.call(method, url))[0] == 401
            assert (await gateway.call(method, url, gateway.key[:-1] + "é"))[0] == 401
            if {"token": []} not in operation["security"]:
                assert (await gateway.call(method, url, token))[0] == 403
    documents = {"/openapi.json", "/v1/event.schema.json"}
    assert open_to_all == {"/v1/sessions", "/v1/ws", "/healthz", "/readyz"} | documents


def test_tokens_expire_cannot_be_forged_and_cannot_be_renewed_for_ever(monkeypatch):
    ours = tokens.Tokens("key", "shop", 60)
    token = ours.issue("s").token
    visitor = ours.visitor(token)
    claims = jwt.decode(token, options={"verify_signature": False})
    for forged in (jwt.encode(claims, None, "none"), tokens.Tokens("key", "other", 60).issue("s").token):
        with pytest.raises(Refusal, match="valid token"):
            ours.visitor(forged)
    monkeypatch.setattr(tokens, "time", lambda: time.time() + 25 * 3600)
    with pytest.raises(Refusal, match="expired"):
        ours.visitor(token)
    with pytest.raises(Refusal, match="new session"):
        ours.issue("s", None, visitor.since)


async def test_there_is_no_default_key():
    with pytest.raises(InputError, match="FIRSTVIEW_API_KEY"):
        await run(Settings())


async def test_good_events_are_kept_and_bad_ones_named(gateway, session):
    good = VIEW | {"session_id": session, "timestamp": 5}
    body = msgspec.msgpack.encode([good, None, good | {"type": "jump"}, good | {"sku": "B"}])
    status, receipt = await gateway.call("POST", "/v1/events", gateway.key, data=body)
    assert (status, receipt["accepted"], [each["index"] for each in receipt["rejected"]]) == (202, 2, [1, 2])
    assert [event.sku for event in await gateway.stored_events(session)] == ["A", "B"]


@pytest.mark.parametrize("path", ["/v1/events", "/v1/products", "/v1/sessions"])
@pytest.mark.parametrize("body", [b"{", b"7", b"\xff\xfe", b'{"sku": 1}', b"[" * 100_000], ids=range(5))
async def test_a_bad_body_gets_a_reason(gateway, path, body):
    status, problem = await gateway.call("POST", path, gateway.key, data=body)
    assert status == problem["status"] == 400 and problem["error"]


async def test_oversized_requests_are_refused(gateway, session):
    async def endless():
        for _ in range(20):
            yield b" " * 100_000

    token = await gateway.token(session)
    assert (await gateway.call("POST", "/v1/events", gateway.key, data=endless()))[0] == 413
    assert (await gateway.call("POST", "/v1/events", token, data=b" " * 300_000))[0] == 413
    assert (await gateway.call("POST", "/v1/events", token, json=[VIEW] * 501))[0] == 400
    assert await gateway.stored_events(session) == []


async def test_rates_bind_visitors_one_by_one_and_never_the_key(another_gateway, session):
    gateway = await another_gateway(session_rate=0.01, event_rate=0.01, trusted_proxies=("127.0.0.1",))

    async def start(forwarded):
        return (await gateway.call("POST", "/v1/sessions", headers={"X-Forwarded-For": forwarded}))[0]

    assert [await start(f"10.9.9.{n}, 203.0.113.1") for n in range(2)] == [200, 429]
    assert await start("203.0.113.2") == 200
    token, own = await gateway.token(session), VIEW | {"session_id": session}
    callers = (token, token, gateway.key, gateway.key)
    statuses = [(await gateway.call("POST", "/v1/events", each, json=own))[0] for each in callers]
    assert statuses == [202, 429, 202, 202]


async def test_a_forwarded_address_is_not_believed_by_default(another_gateway):
    gateway = await another_gateway(session_rate=0.01)
    headers = [{"X-Forwarded-For": f"203.0.113.{n}"} for n in range(2)]
    assert [(await gateway.call("POST", "/v1/sessions", headers=each))[0] for each in headers] == [200, 429]


async def test_only_listed_origins_and_the_gateways_own_may_call(gateway):
    for origin in ("https://shop.example", f"http://127.0.0.1:{gateway.settings.port}"):
        for method, status in (("OPTIONS", 204), ("POST", 401)):
            async with gateway.http.request(method, "/v1/events", headers={"Origin": origin}) as response:
                assert (response.status, response.headers["Access-Control-Allow-Origin"]) == (status, origin)
    for origin in ("https://shop.example.evil.example", "http://shop.example", "null"):
        assert (await gateway.call("POST", "/v1/sessions", headers={"Origin": origin}))[0] == 403
        assert (await gateway.call("GET", "/v1/ws", headers={"Origin": origin}))[0] == 403


@pytest.mark.parametrize("odd", ["a:b/c", "{1}*", "%2F ?#é\n"])
async def test_any_text_is_a_session_id(gateway, odd):
    assert (await gateway.read(odd))[0] == 404
    await gateway.publish(ranked(odd, "A"))
    assert (await gateway.read(odd, await gateway.token(odd)))[1]["session_id"] == odd


async def test_a_read_gives_the_newest_list_with_the_pages_options(gateway, session):
    await gateway.publish(ranked(session, "ABCDE", 10, seen="B"), ranked(session, "Z", 9))
    _, found = await gateway.read(session, limit=2, exclude=["A", "C"], unseen="true")
    assert (found["revision"], skus(found["items"])) == (10, ["D", "E"])
    assert set(found) == {"session_id", "timestamp", "revision", "trigger", "model", "fallback", "items"}
    assert 0 < await gateway.redis.ttl(gateway.names.key("list", session)) <= 600
    for wrong in ("0", "-1", "many", "1001"):
        assert (await gateway.read(session, limit=wrong))[0] == 400


async def test_catalog_changes_reach_stored_lists_on_every_gateway(gateway, another_gateway, session):
    a, b, c = (f"{session}-{name}" for name in "abc")
    other = await another_gateway()

    async def shows(client, expected):
        async def matches():
            return skus((await client.read(session, category=session))[1]["items"]) == expected

        await until(matches)

    products = [{"sku": sku, "category": session} for sku in (a, b, c)]
    status, receipt = await gateway.call(
        "POST", "/v1/products", gateway.key, json=[*products, {"title": "?"}]
    )
    assert (status, receipt["accepted"], receipt["rejected"][0]["index"]) == (202, 3, 3)
    await gateway.publish(ranked(session, [b, a]))
    await shows(other, [b, a, c])

    await asyncio.gather(
        gateway.call("POST", "/v1/products", gateway.key, json={"sku": b, "available": False}),
        other.call("POST", "/v1/products", gateway.key, json={"sku": b, "title": "Still gone"}),
    )
    async with open_producer(gateway.settings) as producer:
        await producer.send_and_wait(gateway.names.topic("catalog"), b"broken", b"x")
        await producer.send_and_wait(gateway.names.topic("catalog"), None, c.encode())
    await shows(gateway, [a])
    await other.call("POST", "/v1/products", gateway.key, json={"sku": b, "available": True})
    await shows(gateway, [b, a])
    await shows(await another_gateway(), [b, a])


async def test_it_is_alive_but_not_ready_without_the_other_workers(gateway):
    assert (await gateway.call("GET", "/readyz"))[0] == 503
    assert (await gateway.call("GET", "/nowhere"))[1]["status"] == 404


async def test_a_malformed_request_does_not_put_the_key_in_the_log(another_gateway, caplog):
    gateway = await another_gateway()
    reader, writer = await asyncio.open_connection("127.0.0.1", gateway.settings.port)
    writer.write(
        f"GET /metrics HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {gateway.key}\0\r\n\r\n".encode()
    )
    assert b" 400 " in await reader.readline()
    writer.close()
    assert gateway.key not in caplog.text


async def test_the_documents_are_whole(gateway):
    _, document = await gateway.call("GET", "/openapi.json")
    named = set(re.findall(r"#/components/schemas/([\w.]+)", json.dumps(document)))
    assert {"Event", "Recommendations", "ProductChange"} <= named <= set(document["components"]["schemas"])
    read = document["paths"]["/v1/sessions/{id}/recommendations"]["get"]
    assert [each["name"] for each in read["parameters"]] == ["limit", "exclude", "unseen", "category", "id"]
    _, schema = await gateway.call("GET", "/v1/event.schema.json")
    assert schema["$defs"]["Event"]["required"] == ["session_id", "timestamp", "type"]
