"""One gateway holding 10,000 sockets: its memory, and its CPU time for a socket, an event and a push."""

import asyncio
import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import aiohttp
import psutil
import uvloop

from benchmarks.bench import Bench
from firstview.worker_process import Worker
from recommender.folder import read_products
from schemas.delivery import RankedList
from schemas.lists import Ranking
from schemas.settings import Settings
from streams.clients import open_redis
from streams.lists import Lists
from streams.topics import open_topics

SOCKETS = 10_000
AT_ONCE = 100

Socket = aiohttp.ClientWebSocketResponse


def run(bench: Bench) -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    settings = replace(bench.settings(), model=str(bench.model_folder))
    skus = [product.sku for product in read_products(bench.model_folder)[:100]]
    ranking = Ranking(
        skus, [-float(n) for n in range(len(skus))], b"\1" * len(skus), bytes(len(skus)), skus[:1], []
    )
    with Worker("gateway", settings) as gateway:
        uvloop.run(asyncio.wait_for(_measure(bench, settings, psutil.Process(gateway.pid), ranking), 300))


async def _measure(bench: Bench, settings: Settings, gateway: psutil.Process, ranking: Ranking) -> None:
    @contextmanager
    def timed(what: str) -> Iterator[None]:
        before = sum(gateway.cpu_times()[:2])
        yield
        bench.report(what, (sum(gateway.cpu_times()[:2]) - before) / SOCKETS * 1e6, "CPU µs")

    async def connect() -> tuple[str, Socket]:
        answer = await web.post("/v1/sessions", headers={"Authorization": f"Bearer {settings.api_key}"})
        session, socket = await answer.json(), await web.ws_connect("/v1/ws")
        await socket.send_json({"token": session["token"], "acks": True})
        await socket.receive_json()
        return session["session_id"], socket

    names, url = await open_topics(settings), f"http://127.0.0.1:{settings.port}"
    async with (
        aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0)) as web,
        open_redis(settings) as redis,
    ):
        await _until_up(web)
        empty, batches = gateway.memory_info().rss, []
        with timed("starting a session and opening its socket"):
            for _ in range(SOCKETS // AT_ONCE):
                batches.append(dict(await asyncio.gather(*(connect() for _ in range(AT_ONCE)))))
        with timed(f"taking in and acknowledging an event, {AT_ONCE} at a time"):
            for batch in batches:
                for socket in batch.values():
                    await socket.send_json([{"type": "view", "sku": ranking.products[0]}])
                assert all([(await socket.receive_json())["accepted"] for socket in batch.values()])
        pushed = 0
        with timed(f"pushing a list, {AT_ONCE} at a time"):
            for batch in batches:
                now = time.time() * 1000
                lists = [RankedList(id_, 0, 1, "update", "", False, ranking, arrived=now) for id_ in batch]
                await Lists(redis, names).store(lists, 60)
                pushed += sum(
                    [(await each.receive_json())["session_id"] == id_ for id_, each in batch.items()]
                )
        bench.report("sockets open at once that each got their own list", pushed)
        bench.report("the gateway with no socket", empty / 1e6, "MB")
        bench.report(
            "a socket, kernel buffers aside", (gateway.memory_info().rss - empty) / SOCKETS / 1e3, "kB"
        )


async def _until_up(web: aiohttp.ClientSession) -> None:
    while True:
        with suppress(aiohttp.ClientConnectionError):
            await web.get("/healthz")
            return
        await asyncio.sleep(0.1)
