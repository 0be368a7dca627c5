"""A list and its trees, against `Booster.predict` alone on 300 rows and 200 trees.

lleaves cannot be installed beside Numba. To compare, set LLEAVES_PYTHON to an interpreter that has it.
"""

import os
import subprocess
from functools import cache

import lightgbm
import numpy as np

from benchmarks.bench import Bench, cpu_seconds
from recommender.logs import iter_sessions
from recommender.model import Model
from recommender.ranking.trees import Trees
from recommender.session import MAX_STEPS, advance
from schemas.events import Event
from schemas.sessions import Session

ROWS, FEATURES, TREES = 300, 93, 200

_LLEAVES = """
import time, timeit, lleaves, numpy
model, lists = lleaves.Model("trees.txt"), numpy.load("lists.npy").astype(float)
model.compile()
work = lambda: [model.predict(each, n_jobs=1) for each in lists]
print(min(timeit.repeat(work, timer=time.process_time, repeat=3, number=1)) / len(lists))
"""


def run(bench: Bench) -> None:
    booster, lists = reference()
    predict, trees = predict_seconds(), Trees(booster.model_to_string())
    columns = [np.ascontiguousarray(each.T) for each in lists]
    ours = cpu_seconds(lambda: [trees.predict(each) for each in columns]) / len(lists)
    bench.report(f"Booster.predict on {ROWS} rows and {TREES} trees", predict * 1e6, "CPU µs")
    bench.report("Our tree kernel on the same", ours * 1e6, "CPU µs")
    bench.report("  times as fast (target: 12)", predict / ours, "x")
    if python := os.environ.get("LLEAVES_PYTHON"):
        booster.save_model(bench.work / "trees.txt")
        np.save(bench.work / "lists.npy", lists)
        theirs = float(subprocess.check_output([python, "-c", _LLEAVES], cwd=bench.work))
        bench.report("  times as fast as lleaves (target: 3)", theirs / ours, "x")

    model = Model.load(bench.model_folder)
    model.warm()
    sessions = iter_sessions(bench.test.events.head(5000))
    logged = [request.session for events in sessions for request in advance(Session(), events)]
    products = model.products()
    picks = np.random.default_rng(0).integers(min(len(products), 2000), size=(500, MAX_STEPS))
    long = [[Event("s", at * 1000, "view", products[n].sku) for at, n in enumerate(row)] for row in picks]
    words = [f"{product.title or ''} {product.brand or ''}" for product in products[:500]]

    def searches(length: int) -> list[Session]:
        queries = [" ".join(words[at : at + length]) for at in range(len(words))]
        return [
            advance(Session(), [long[0][0], Event("s", 1, "search", query=q)])[-1].session for q in queries
        ]

    for what, asked in {
        "the log's requests": logged,
        f"sessions of {MAX_STEPS} random views": [advance(Session(), each)[-1].session for each in long],
        "a text search": searches(1),
        "a search ten times as long": searches(10),
    }.items():
        cost = cpu_seconds(lambda asked=asked: model.rank(asked)) / len(asked)
        alone = cpu_seconds(lambda asked=asked: [model.rank([each]) for each in asked]) / len(asked)
        bench.report(f"A whole list for {what}, in batches", cost * 1e6, "CPU µs")
        bench.report("  against Booster.predict (target: 0.5)", cost / predict, "x")
        bench.report("  one at a time", alone * 1e6, "CPU µs")


@cache
def reference() -> tuple[lightgbm.Booster, list[np.ndarray]]:
    """Trees with the published ranker's settings, and lists of generated features for them."""
    random = np.random.default_rng(0)
    rows = random.random((ROWS * 100, FEATURES), np.float32)
    labels = rows @ random.normal(size=FEATURES) + random.normal(size=len(rows))
    settings = {"num_leaves": 31, "max_depth": 8, "min_data_in_leaf": 100, "learning_rate": 0.05}
    booster = lightgbm.train(
        settings | {"num_threads": 1, "verbose": -1}, lightgbm.Dataset(rows, labels), TREES
    )
    return booster, np.split(rows, 100)


def predict_seconds() -> float:
    """For one list, on one thread."""
    booster, lists = reference()
    return cpu_seconds(lambda: [booster.predict(each, num_threads=1) for each in lists]) / len(lists)
