"""What a refresh costs, small and at ten times the size, and what learning does to push latency."""

import time
from contextlib import closing
from dataclasses import replace
from statistics import median

import polars as pl

from benchmarks.bench import Bench
from benchmarks.push import WARM_UP_SECONDS, cpu_used, visits
from benchmarks.visitors import SHORT_SESSION, Crowd
from firstview.stack import running
from recommender.generate import generate_shop
from recommender.index.delta import Delta
from recommender.logs import iter_products
from recommender.model import Model
from recommender.refresh import Refresher
from recommender.store import open_store
from recommender.training.folds import learn
from recommender.warmup import VISIT

BY_DEFAULT = False
SESSIONS, PRODUCTS, NEW_EVENTS, ROUNDS = 20_000, 2000, 1000, 5
RATE = 500
MODES: dict[str, dict[str, float]] = {
    "frozen": {"refresh_seconds": 0},
    "refreshing every 5 s": {},
    "refreshing every second": {"refresh_seconds": 1},
    "refreshing and retraining all the time": {"retrain_hours": 1e-6},
}


def run(bench: Bench) -> None:
    costs(bench)
    latencies(bench)


def costs(bench: Bench) -> None:
    """On a generated shop. The trainer remembers all of the history, which is its worst case."""
    for scale in (1, 10):
        log = generate_shop(sessions=scale * SESSIONS, products=scale * PRODUCTS)
        events = log.events.with_columns(pl.col(pl.Categorical).cast(pl.String))
        at = len(events) - 11 * NEW_EVENTS * ROUNDS
        trainer, scorer = Model(), Model()
        for model in (trainer, scorer):
            model.upsert(list(iter_products(log.catalog)), live=False)
            learn(model, events[:at])
        scorer.rank([VISIT])  # From its first list on, a scorer keeps the bestsellers up to date too.
        refresher = Refresher(trainer)
        refresher.recall(events[:at], 0)
        print(f" A history of {at:,} events and {scale * PRODUCTS:,} products")
        for size in (NEW_EVENTS, 10 * NEW_EVENTS):
            rounds = [_round(refresher, scorer, events[at + n * size :].head(size)) for n in range(ROUNDS)]
            at += size * ROUNDS
            for (what, unit), values in zip(_PARTS, zip(*rounds, strict=True), strict=True):
                bench.report(f"{size:,} new events: {what}", median(values), unit)


_PARTS = (("the trainer learns them", "CPU ms"), ("a scorer applies the delta", "CPU ms"), ("its size", "kB"))


def _round(refresher: Refresher, scorer: Model, events: pl.DataFrame) -> tuple[float, float, float]:
    began = time.process_time()
    delta = refresher.learn(events, 0)
    assert delta
    data, learnt = delta.to_bytes(), time.process_time()
    scorer.apply(Delta.from_bytes(data))
    return (learnt - began) * 1e3, (time.process_time() - learnt) * 1e3, len(data) / 1e3


def latencies(bench: Bench) -> None:
    for rate in bench.rates or (RATE,):
        for mode, changes in MODES.items():
            settings = replace(
                bench.settings(), model=str(bench.model_folder), log_level="warning", **changes
            )
            with running(settings) as stack:
                store = open_store(stack.settings)
                assert store
                with closing(Crowd(stack.settings, visits(bench, SHORT_SESSION), rate)) as crowd:
                    crowd.open_loop(rate, 3 * WARM_UP_SECONDS)
                    before = store.head().revision
                    with cpu_used(stack) as cpu:
                        outcome = crowd.open_loop(rate, bench.seconds)
                published = store.head().revision - before
            print(f" {rate:,} lists a second, {mode}: {published} changes published")
            bench.report_latency(outcome.latencies)
            bench.report("fallbacks, and events never answered", outcome.fallbacks + outcome.unanswered)
            bench.report("CPU of the trainer, without retraining", 100 * cpu["trainer"] / bench.seconds, "%")
