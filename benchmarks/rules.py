"""Delivery rules and reservations, each at a usual size and at ten times that."""

import random
import time
from dataclasses import replace
from functools import partial

import uvloop

from benchmarks.bench import Bench, cpu_seconds
from recommender.catalog import Catalog
from recommender.rules import NO_OPTIONS, NO_RULES, deliver
from schemas.delivery import ListOptions, RankedList
from schemas.lists import Ranking
from schemas.products import Product
from schemas.settings import Settings
from schemas.settings.rules import RuleSettings
from streams.capacity import Supply
from streams.clients import open_redis

LISTS = 200
CANDIDATES = 100


def run(bench: Bench) -> None:
    for size in (100_000, 1_000_000):
        products = _generated(size)
        start = time.process_time()
        catalog = Catalog(products)
        bench.report(
            f"{size:,} generated products: building the catalog", time.process_time() - start, "CPU s"
        )
        rankings, many = _rankings(size), tuple(f"p{n}" for n in range(0, size, 1000))
        for name, rules, options in (
            ("no rules", NO_RULES, NO_OPTIONS),
            (f"{len(many):,} excluded by the page", NO_RULES, ListOptions(exclude=many)),
            (f"{len(many):,} blocked", RuleSettings(block=many), NO_OPTIONS),
            (f"{len(many):,} boosted", RuleSettings(boost=dict.fromkeys(many, 2.0)), NO_OPTIONS),
            ("two a category and a brand", RuleSettings(max_per_category=2, max_per_brand=2), NO_OPTIONS),
            ("refilled from one category in 500", NO_RULES, ListOptions(category="c9/c499")),
        ):
            seconds = cpu_seconds(partial(_deliver_all, rankings, catalog, rules, options))
            bench.report(f"  a list, {name}", seconds / LISTS * 1e6, "CPU µs")
    for batch in (20, 200):
        for every in (100, 1):
            microseconds = uvloop.run(_reserve(bench.settings(), batch, every))
            bench.report(
                f"reserving a list, batches of {batch}, {1 / every:.0%} scarce", microseconds, "CPU µs"
            )


def _generated(size: int) -> list[Product]:
    return [
        Product(f"p{n}", title=f"Product {n}", category=f"c{n % 10}/c{n % 500}", brand=f"b{n % 97}")
        for n in range(size)
    ]


def _rankings(size: int) -> list[Ranking]:
    draw = random.Random(0)
    rankings = []
    for _ in range(LISTS):
        products = [f"p{n}" for n in draw.sample(range(size), CANDIDATES)]
        scores = sorted((draw.random() for _ in products), reverse=True)
        causes, anchors = (bytes(draw.choices(range(kinds), k=CANDIDATES)) for kinds in (4, 2))
        rankings.append(Ranking(products, scores, causes, anchors, products[:2], []))
    return rankings


def _deliver_all(
    rankings: list[Ranking], catalog: Catalog, rules: RuleSettings, options: ListOptions
) -> None:
    for ranking in rankings:
        deliver(ranking, catalog, rules, options)


async def _reserve(settings: Settings, batch: int, every: int) -> float:
    """The scorer's and Redis's time together."""
    products = _generated(10_000)
    for product in products[::every]:
        product.capacity = 3
    catalog, rankings = Catalog(products), _rankings(len(products))
    async with open_redis(settings) as redis:

        async def seconds() -> float:
            used = await redis.info("cpu")
            return float(time.process_time() + used["used_cpu_user"] + used["used_cpu_sys"])

        supply, start, rounds = Supply(redis, replace(settings, hold_seconds=10)), await seconds(), 5
        for revision in range(rounds):
            lists = [RankedList(f"s{n}", 0, revision, "update", "", False, r) for n, r in enumerate(rankings)]
            for at in range(0, LISTS, batch):
                await supply.allocate(lists[at : at + batch], [None] * batch, catalog)
        return (await seconds() - start) / (rounds * LISTS) * 1e6
