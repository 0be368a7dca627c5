"""`firstview evaluate` from file to file, against LightGBM's own prediction alone."""

import json
import resource
import subprocess
import sys
from pathlib import Path

import msgspec

from benchmarks.bench import Bench, cpu_seconds
from benchmarks.engine import ROWS, TREES, predict_seconds
from recommender.evaluation.page import page
from recommender.evaluation.report import Report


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


def _child(command: list[str | Path]) -> tuple[float, bytes]:
    """The CPU time of a whole process, and what it printed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run(command, check=True, capture_output=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output
