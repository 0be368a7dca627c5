"""The gateway with the session worker and a scorer behind it."""

import asyncio
import json
import re
import secrets
import subprocess
import tomllib
from collections import Counter
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest
from gateway_client import connect, receive, until
from rankings import ranked, skus
from support import program, run_cli

from firstview.stack import Worker
from schemas.api import SessionView, Statistics

HOW_TO = Path(__file__).parents[2].joinpath("docs/rules.md").read_text().partition("## Match askers")[2]


@pytest.fixture
async def shop_front(stack):
    async with connect(stack.settings) as client:
        yield client


async def test_a_view_on_a_socket_is_answered_explained_counted_and_erased(shop_front, shop):
    _, visitor = await shop_front.call("POST", "/v1/sessions")
    socket, path = await shop_front.socket(visitor["token"]), f"/v1/sessions/{visitor['session_id']}"
    viewed = shop.catalog["sku"][0]
    await socket.send_json({"type": "view", "sku": viewed})
    pushed = await receive(socket)
    assert (pushed["trigger"], len(set(skus(pushed["items"])))) == ("first_view", 20)
    assert (await shop_front.read(visitor["session_id"]))[1] == pushed

    async def answer(route):
        status, body = await shop_front.call("GET", route, shop_front.key)
        return status == 200 and body

    view = msgspec.convert(await until(lambda: answer(f"{path}/explanation")), SessionView)
    assert [(step.type, step.value) for step in view.steps] == [("view", viewed)]
    assert view.titles[viewed] == shop.catalog["title"][0] and view.funnel["shown"] == 20
    assert any(candidate.sources for candidate in view.candidates)

    async def counted():
        stats = msgspec.convert(await answer("/v1/stats"), Statistics)
        return stats.totals.lists and any(moment.p50 for moment in stats.history) and stats

    assert visitor["session_id"] in (await until(counted)).sessions
    assert (await shop_front.call("DELETE", path, shop_front.key))[0] == 204
    assert (await shop_front.read(visitor["session_id"]))[0] == 404


async def test_the_how_to_matches_askers_to_experts_within_their_slots(settings):
    rules = tomllib.loads(re.search(r"```toml\n(.*?)```", HOW_TO, re.S)[1])
    settings = replace(settings, deadline_ms=0, **rules)
    register, ask, read = re.findall(r"```sh\n(.*?)```", HOW_TO, re.S)
    variables = {"GATEWAY": f"http://127.0.0.1:{settings.port}", "FIRSTVIEW_API_KEY": settings.api_key}
    variables["PATH"] = Path(program("curl")).parent

    def run(script):
        return subprocess.run(
            ["/bin/sh", "-ec", script], env=variables, capture_output=True, check=True
        ).stdout

    with Worker("gateway", settings):
        async with connect(settings) as client:

            async def matched(session_id):
                async def found():
                    status, answer = await client.read(session_id)
                    return status == 200 and answer

                return skus((await until(found))["items"])

            async def asks(session_id, query):
                events = [{"type": "view", "sku": "ask"}, {"type": "search", "query": query}]
                body = [event | {"session_id": session_id} for event in events]
                await client.call("POST", "/v1/events", client.key, json=body)
                return await matched(session_id)

            run(register)
            with Worker("sessions", settings), Worker("scorer", settings):
                run(ask)
                assert await matched("question-1") == ["ben"], "Ana matches best, but she is the asker"
                assert skus(json.loads(run(read))["items"]) == ["ben"]
                others = await asyncio.gather(*(asks(f"q{n}", "tax returns") for n in range(6)))
                assert Counter(sku for each in others for sku in each) == {"ana": 2, "cy": 2}
                assert others.count([]) == 2
                await client.call("DELETE", "/v1/sessions/question-1", client.key)
                assert await asks("next", "tax returns") == ["ben"]

                await client.call(
                    "POST", "/v1/products", client.key, json={"sku": "di", "title": "Beekeeping"}
                )

                async def new_one_is_ranked():
                    await asks(session_id := secrets.token_hex(8), "beekeeping")
                    _, answer = await client.read(session_id)
                    return [(item["sku"], item["reason"]["cause"]) for item in answer["items"]] == [
                        ("di", "search")
                    ]

                await until(new_one_is_ranked)


async def test_a_catalog_file_changes_only_what_it_states(gateway, session, tmp_path):
    gone, kept, new = (f"{session}-{name}" for name in "abc")
    products = [{"sku": gone, "category": session, "available": False}, {"sku": kept, "category": session}]
    await gateway.call("POST", "/v1/products", gateway.key, json=products)
    await gateway.publish(ranked(session, [gone, kept]))
    feed = tmp_path / "feed.csv"
    feed.write_text(f"code,price,category\n{gone},5,\n{kept},6,\n{new},7,{session}\n")
    arguments = ("catalog", feed, "--prefix", gateway.settings.prefix, "--column", "sku=code")
    done = run_cli(*arguments, env={"FIRSTVIEW_KAFKA": gateway.settings.kafka})
    assert "Sent 3 products" in done.stdout, done.stderr

    async def shown():
        found = skus((await gateway.read(session, category=session))[1]["items"])
        return new in found and found

    assert await until(shown) == [kept, new]
