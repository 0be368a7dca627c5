"""Event in to list out on WebSockets, through all of `serve` with its defaults, under open-loop load."""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from urllib.request import Request, urlopen

import polars as pl
import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.bench import Bench
from benchmarks.visitors import SHORT_SESSION, Action, Crowd, Outcome
from firstview.stack import Stack, running
from recommender.session import MAX_STEPS

RATES = (20, 500, 2000)
SAMPLE_SECONDS = 2
WARM_UP_SECONDS = 5
JVM_WARM_UP_SECONDS = 40
"""Until then Kafka's compiler is busy, and takes a share of the cores."""


def run(bench: Bench) -> None:
    with running(replace(bench.serving, session_seconds=bench.session_seconds)) as stack:
        with closing(Crowd(stack.settings, visits(bench, SHORT_SESSION), 500)) as crowd:
            crowd.open_loop(500, JVM_WARM_UP_SECONDS)
        for rate, long in itertools.product(bench.rates or RATES, bench.long_sessions):
            length = MAX_STEPS + int(2 * bench.seconds) + 20 if long else SHORT_SESSION
            # As many visitors as lists a second, so each acts about once a second.
            with closing(Crowd(stack.settings, visits(bench, length), rate)) as crowd:
                if long:
                    crowd.fill_sessions(MAX_STEPS)
                print(f" {rate:,} a second for {bench.seconds:g} s, {'long' if long else 'short'} sessions")
                with _watched(stack) as samples, cpu_used(stack) as cpu:
                    outcome = crowd.open_loop(rate, bench.seconds)
            _report(bench, outcome, cpu, samples)


def visits(bench: Bench, length: int) -> Callable[[], Sequence[Action]]:
    """Runs of the test log's views, carts and searches, each beginning with a view."""
    events = bench.test.events.head(200_000).filter(
        pl.col("type").is_in(["view", "cart"]) & pl.col("sku").is_not_null() | pl.col("query").is_not_null()
    )
    rows = events.select("type", "sku", "query").iter_rows(named=True)
    actions = itertools.cycle([{name: value for name, value in row.items() if value} for row in rows])
    from_a_view = lambda: itertools.dropwhile(lambda action: action["type"] != "view", actions)  # noqa: E731
    return lambda: list(itertools.islice(from_a_view(), length))


@contextmanager
def cpu_used(stack: Stack) -> Iterator[dict[str, float]]:
    """Filled at the exit with each process's CPU seconds."""
    processes = {name: psutil.Process(pid) for name, pid in stack.pids.items()} | {"load": psutil.Process()}
    before = {name: sum(process.cpu_times()[:2]) for name, process in processes.items()}
    used: dict[str, float] = {}
    yield used
    used |= {name: sum(process.cpu_times()[:2]) - before[name] for name, process in processes.items()}


@contextmanager
def _watched(stack: Stack) -> Iterator[list[dict[str, float]]]:
    """Filled, every few seconds, with the lags and with each process's memory in MB."""
    metrics = Request(f"{stack.url}/metrics", headers={"Authorization": f"Bearer {stack.settings.api_key}"})
    samples: list[dict[str, float]] = []
    done = threading.Event()

    def watch() -> None:
        while not samples or not done.wait(SAMPLE_SECONDS):
            with urlopen(metrics) as answer:
                families = text_string_to_metric_families(answer.read().decode())
            total = {family.name: sum(each.value for each in family.samples) for family in families}
            unlearnt = total["firstview_worker_events"] - total.get("firstview_worker_learnt", 0)
            memory = {name: psutil.Process(pid).memory_info().rss / 1e6 for name, pid in stack.pids.items()}
            samples.append(memory | {"lag": total["firstview_lag_records"], "unlearnt": unlearnt})

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()


def _report(bench: Bench, outcome: Outcome, cpu: dict[str, float], samples: list[dict[str, float]]) -> None:
    events = len(outcome.latencies)
    bench.report("lists pushed", outcome.lists / bench.seconds, "a second")
    bench.report_latency(outcome.latencies)
    bench.report("fallbacks", outcome.fallbacks)
    bench.report("events answered only by a later event's list", events - outcome.lists)
    bench.report("events never answered", outcome.unanswered)
    middle = len(samples) // 2
    for half, part in (("first", samples[: middle + 1]), ("second", samples[middle:])):
        bench.report(f"greatest lag in the {half} half", max(sample["lag"] for sample in part), "records")
        bench.report("  and most events not yet learnt", max(sample["unlearnt"] for sample in part))
    for name, seconds in (cpu | {"all": sum(cpu.values())}).items():
        start, halfway, end = (sample.get(name) for sample in (samples[0], samples[middle], samples[-1]))
        memory = f" (memory {start:.0f}, {halfway:.0f}, {end:.0f} MB at start, middle, end)" if end else ""
        bench.report(f"CPU of {name}{memory}", seconds / events * 1e6, "µs a list")
