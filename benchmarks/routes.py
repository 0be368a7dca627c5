"""The gateway's HTTP routes, each at a usual size and at ten times that."""

import asyncio
import itertools
import time
from collections.abc import Callable
from urllib.parse import urlencode

import aiohttp
import uvloop

from benchmarks.bench import Bench
from benchmarks.push import cpu_used, visits
from firstview.stack import Stack, running

CONNECTIONS = 8
SECONDS = 2
CATCH_UP_SECONDS = 90
Call = tuple[str, str, object]
"""Method, path and JSON body."""


def run(bench: Bench) -> None:
    with running(bench.serving) as stack:
        uvloop.run(_measure_all(bench, stack))


async def _measure_all(bench: Bench, stack: Stack) -> None:
    key = {"Authorization": f"Bearer {stack.settings.api_key}"}
    async with aiohttp.ClientSession(stack.url, headers=key, raise_for_status=True) as web:

        async def measure(what: str, size: int, call: Callable[[int], Call], most: int) -> None:
            """Make `most` calls, or as many as fit in the time. Then let the workers catch up."""
            numbers, start, times = iter(range(most)), time.perf_counter(), []

            async def connection() -> None:
                for number in numbers:
                    method, path, body = call(number)
                    began = time.perf_counter()
                    await (await web.request(method, path, json=body)).read()
                    times.append(time.perf_counter() - began)
                    if began > start + SECONDS:
                        return

            with cpu_used(stack) as cpu:
                await asyncio.gather(*(connection() for _ in range(CONNECTIONS)))
            bench.report(what, len(times) * size / (time.perf_counter() - start), "a second")
            bench.report("  gateway's CPU", cpu["gateway"] / len(times) / size * 1e6, "µs each")
            await asyncio.sleep(2)
            async with asyncio.timeout(CATCH_UP_SECONDS):
                while (await (await web.get("/v1/stats")).json())["lag"]:  # noqa: ASYNC110
                    await asyncio.sleep(0.5)

        first_views, sessions = visits(bench, 1), itertools.count()
        for size in (1, 10, 100):

            def events(_: int, size: int = size) -> Call:
                views = [{**first_views()[0], "session_id": f"s{next(sessions)}"} for _ in range(size)]
                return "POST", "/v1/events", views

            await measure(f"events taken in, {size} a request", size, events, 20_000 // size)

        skus = [first_views()[0]["sku"] for _ in range(50)]
        for limit, excluded in ((10, 0), (20, 5), (20, 50)):
            query = urlencode({"limit": limit, "exclude": skus[:excluded]}, doseq=True)

            def read(number: int, query: str = query) -> Call:
                return "GET", f"/v1/sessions/s{number % 200}/recommendations?{query}", None

            await measure(f"lists read, limit {limit} and {excluded} excluded", 1, read, 20_000)

        for size in (1, 100, 1000):

            def products(number: int, size: int = size) -> Call:
                skus = range(number * size, (number + 1) * size)
                return "POST", "/v1/products", [{"sku": f"new{n}", "title": f"Lamp {n}"} for n in skus]

            await measure(f"products upserted, {size} a request", size, products, 20_000 // size)
