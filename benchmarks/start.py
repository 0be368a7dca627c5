"""How long `--help` and `serve` take to answer, with warm caches."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.bench import Bench

FIRSTVIEW = str(Path(sys.executable).with_name("firstview"))


def run(bench: Bench) -> None:
    bench.report("firstview --help", median(_help_seconds() for _ in range(5)), "s")
    serve = [FIRSTVIEW, "serve", "--model", str(bench.model_folder), "--port", "0"]
    _ready_seconds(serve)
    bench.report("serve ready, with its own Kafka and Redis", _ready_seconds(serve), "s")
    kept = [*serve, "--data", str(bench.work / "kept")]
    _ready_seconds(kept)
    bench.report("serve ready again on the same --data", _ready_seconds(kept), "s")


def _help_seconds() -> float:
    start = time.perf_counter()
    subprocess.run([FIRSTVIEW, "--help"], capture_output=True, check=True)
    return time.perf_counter() - start


def _ready_seconds(command: list[str]) -> float:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as serve:
        try:
            assert serve.stdout and "ready" in serve.stdout.readline(), "serve did not start"
            return time.perf_counter() - start
        finally:
            serve.terminate()
