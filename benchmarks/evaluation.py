"""`firstview evaluate` from file to file, against LightGBM's own prediction alone."""

import json
import resource
import subprocess
import sys
from pathlib import Path

import lightgbm
import msgspec
import numpy as np

from benchmarks.bench import Bench, cpu_seconds
from recommender.evaluation.page import page
from recommender.evaluation.report import Report

ROWS, FEATURES, TREES = 300, 93, 200


def run(bench: Bench) -> None:
    command: list[str | Path] = [sys.executable, "-P", "-m", "firstview", "evaluate", "--json"]
    command += ["--model", bench.model_folder, "--lists", bench.work / "lists.jsonl"]
    bench.test.events.head(10).write_parquet(few := bench.work / "few.parquet")
    start = min(_child([*command, few])[0] for _ in range(2))  # The first also compiles any kernel.
    seconds, output = min(_child([*command, bench.test_file]) for _ in range(2))
    lists, predict = json.loads(output)["lists"], predict_seconds()

    bench.report(f"Booster.predict on {ROWS} rows and {TREES} trees", predict * 1e6, "CPU µs")
    bench.report("Starting the command and loading the model", start, "CPU s")
    for what, cost in (("with the start", seconds / lists), ("after the start", (seconds - start) / lists)):
        bench.report(f"One of {lists:,} lists, with baselines and diagnostics, {what}", cost * 1e6, "CPU µs")
        bench.report("  against Booster.predict (target: 0.25)", cost / predict, "x")

    report = msgspec.json.decode(output, type=Report)
    bench.report("The HTML report", cpu_seconds(lambda: page(report)) * 1e3, "CPU ms")
    for methods in report.daily_hits.values():
        for method, days in methods.items():
            methods[method] = {
                f"{2000 + 4 * n}{day[4:]}": hit for n in range(10) for day, hit in days.items()
            }
    bench.report("The HTML report, for ten times the days", cpu_seconds(lambda: page(report)) * 1e3, "CPU ms")


def predict_seconds() -> float:
    """For one list, on one thread, with the published ranker's settings and generated features."""
    random = np.random.default_rng(0)
    rows = random.random((ROWS * 100, FEATURES), np.float32)
    labels = rows @ random.normal(size=FEATURES) + random.normal(size=len(rows))
    settings = {"num_leaves": 31, "max_depth": 8, "min_data_in_leaf": 100, "learning_rate": 0.05}
    booster = lightgbm.train(
        settings | {"num_threads": 1, "verbose": -1}, lightgbm.Dataset(rows, labels), TREES
    )
    lists = np.split(rows, 100)
    return cpu_seconds(lambda: [booster.predict(each, num_threads=1) for each in lists]) / len(lists)


def _child(command: list[str | Path]) -> tuple[float, bytes]:
    """The CPU time of a whole process, and what it printed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run(command, check=True, capture_output=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output
