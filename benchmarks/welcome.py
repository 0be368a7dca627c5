"""From a socket's hello to its welcome list, with a classifier, for generated grocery shoppers."""

import asyncio
import statistics
import time
from dataclasses import replace

import aiohttp
import numpy as np
import polars as pl
import uvloop

from benchmarks.bench import Bench
from benchmarks.push import cpu_used
from firstview.stack import Stack, running
from recommender.logs import Log, events_frame
from recommender.returning.classifier import FILE
from recommender.returning.training import add_classifier
from recommender.training import train
from schemas.events import DAY_MS, Event
from streams.backfill import seed
from streams.clients import now_ms
from streams.roundtrip import drained
from streams.topics import open_topics

USERS = 20
SOCKETS = 300
SHOPPERS = {"usual": (0.25, 12), "heavy": (0.8, 40)}
"""The chance of a visit on a day, and about how many products it buys. A heavy history is at the limit."""


def run(bench: Bench) -> None:
    events, folder = _purchases(), bench.work / "welcome"
    model = train(Log(events))
    note = add_classifier(model, events, "UTC")
    assert FILE in model.extras, note
    model.save(folder)
    with running(replace(bench.settings(), model=str(folder))) as stack:
        uvloop.run(_measure(bench, stack, events))


async def _measure(bench: Bench, stack: Stack, events: pl.DataFrame) -> None:
    await seed(stack.settings, events)
    await drained(stack.settings, await open_topics(stack.settings))
    key = {"Authorization": f"Bearer {stack.settings.api_key}"}
    async with aiohttp.ClientSession(stack.url, raise_for_status=True) as web:

        async def wait_for_list(user: str) -> float:
            session = await (await web.post("/v1/sessions", json={"user_id": user}, headers=key)).json()
            async with web.ws_connect("/v1/ws") as socket:
                began = time.perf_counter()
                await socket.send_json({"token": session["token"]})
                assert (await socket.receive_json(timeout=10))["trigger"] == "welcome"
                return (time.perf_counter() - began) * 1000

        for kind in SHOPPERS:
            await asyncio.sleep(1)
            with cpu_used(stack) as cpu:
                times = [await wait_for_list(f"{kind}{number % USERS}") for number in range(SOCKETS)]
            bench.report(f"{kind} history, hello to list: p50", statistics.median(times), "ms")
            bench.report("  p99", statistics.quantiles(times, n=100)[-1], "ms")
            bench.report(
                "  gateway's CPU, with the token and the socket", cpu["gateway"] / SOCKETS * 1000, "ms"
            )


def _purchases() -> pl.DataFrame:
    random, now, events = np.random.default_rng(0), now_ms(), []
    for kind, (chance, size) in SHOPPERS.items():
        for user in range(USERS):
            tastes = random.permutation(1 / np.arange(1, 2001) ** 1.2)
            for age in (np.flatnonzero(random.random(60) < chance) + 1).tolist():
                basket = size * 2 if age % 7 < 2 else size * 2 // 3  # A habit for the classifier to find.
                events += [
                    Event(
                        f"{kind}{user}-{age}", now - age * DAY_MS, "purchase", f"P{product}", f"{kind}{user}"
                    )
                    for product in random.choice(len(tastes), basket, replace=False, p=tastes / tastes.sum())
                ]
    return events_frame(events)
