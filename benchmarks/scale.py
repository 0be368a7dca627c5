"""Training and replay on generated logs of Coveo's shape, and a catalog of a million products."""

import json
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.request import Request, urlopen

import polars as pl
import psutil

from benchmarks.bench import Bench
from benchmarks.start import FIRSTVIEW
from benchmarks.visitors import SHORT_SESSION, Crowd
from firstview.stack import Stack, running
from schemas.settings import Settings

BY_DEFAULT = False  # it takes about half an hour, and 25 GB of disk
SIZES = (3_600_000, 36_000_000)
PRODUCTS = 1_000_000
RATE, UPSERTS = 200, 20


def run(bench: Bench) -> None:
    small, large = (coveo_shaped(bench, events) for events in SIZES)
    bench.report("train time, for ten times the events", large / small, "x")
    large_catalog(bench, PRODUCTS, vectors=False)
    large_catalog(bench, PRODUCTS, vectors=True)


def coveo_shaped(bench: Bench, events: int) -> float:
    """Returns the seconds that training took."""
    print(f" {events:,} events")
    log = bench.work / "log"
    _firstview("generate", log, "--coveo", "--events", events)
    _measure(bench, "inspect, which is mostly reading", "inspect", log)
    seconds = _measure(bench, "train", "train", log, "--out", bench.work / "scale-model")
    replay(bench, log, events)
    shutil.rmtree(log)
    return seconds


def replay(bench: Bench, log: Path, events: int) -> None:
    settings = bench.settings()
    seconds = _measure(bench, "replay", "replay", log, "--prefix", settings.prefix, settings=settings)
    bench.report("replay, reading and sorting included", events / seconds, "events a second")


def large_catalog(bench: Bench, products: int, vectors: bool) -> None:
    print(f" {products:,} products with {'vectors' if vectors else 'titles'}, {SIZES[0]:,} events")
    log, model = bench.work / "log", bench.work / "scale-model"
    _firstview("generate", log, "--events", SIZES[0], "--products", products, *["--coveo"] * vectors)
    _measure(bench, "train", "train", log, "--out", model)
    catalog = pl.scan_csv(log / ("sku_to_content.csv" if vectors else "catalog.csv"))
    skus = catalog.select(pl.first()).collect().to_series()
    shutil.rmtree(log)

    start = time.perf_counter()
    with running(Settings(port=0, model=str(model))) as stack:
        bench.report("serve ready", time.perf_counter() - start, "s")
        views = lambda: [{"type": "view", "sku": sku} for sku in skus.sample(SHORT_SESSION)]  # noqa: E731
        for upserts in (0, UPSERTS):
            print(f" {RATE} lists and {upserts} upserts a second")
            with closing(Crowd(stack.settings, views, RATE)) as crowd, _upserting(stack, skus, upserts):
                outcome = crowd.open_loop(RATE, bench.seconds)
            bench.report_latency(outcome.latencies)
            bench.report("fallbacks", outcome.fallbacks)
            bench.report("events never answered", outcome.unanswered)
        for name, pid in stack.pids.items():
            bench.report(f"memory of {name}", psutil.Process(pid).memory_info().rss / 1e9, "GB")


@contextmanager
def _upserting(stack: Stack, skus: pl.Series, rate: int) -> Iterator[None]:
    """One product a request: in turn a new one, and a new price and stock for an old one."""
    key, done = {"Authorization": f"Bearer {stack.settings.api_key}"}, threading.Event()

    def upsert() -> None:
        for number, sku in enumerate(skus.sample(100_000, with_replacement=True) if rate else ()):
            if done.wait(1 / rate):
                return
            old = {"sku": sku, "price": 1 + number, "available": number % 4 == 1}
            product = old if number % 2 else {"sku": f"new{number}", "title": f"Table Lamp {number}"}
            urlopen(Request(f"{stack.url}/v1/products", json.dumps(product).encode(), key)).close()

    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(upsert)
        try:
            yield
        finally:
            done.set()
        sending.result()


def _measure(bench: Bench, what: str, *arguments: object, settings: Settings | None = None) -> float:
    start = time.perf_counter()
    cpu, peak = _firstview(*arguments, settings=settings)
    seconds = time.perf_counter() - start
    bench.report(f"{what}: time", seconds, "s")
    bench.report(f"{what}: CPU time", cpu, "s")
    bench.report(f"{what}: peak memory", peak, "GB")
    return seconds


def _firstview(*arguments: object, settings: Settings | None = None) -> tuple[float, float]:
    """Run a command, and return its CPU seconds and its peak resident gigabytes."""
    servers = (
        {"FIRSTVIEW_KAFKA": settings.kafka or "", "FIRSTVIEW_REDIS": settings.redis or ""} if settings else {}
    )
    command = [FIRSTVIEW, *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=os.environ | servers
    ) as process:
        try:
            output = process.stdout.read() if process.stdout else ""
        except KeyboardInterrupt:
            process.terminate()
            raise
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(command)} failed:\n{output}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if psutil.MACOS else 1024) / 1e9
