"""The most lists a second that the whole stack pushes, with one scorer and with two."""

from contextlib import closing

from benchmarks.bench import Bench
from benchmarks.push import WARM_UP_SECONDS, cpu_used, visits
from benchmarks.visitors import Crowd
from firstview.stack import WORKERS, running

VISITORS = 500
LISTS_A_VISIT = 5_000


def run(bench: Bench) -> None:
    settings = bench.serving
    for label, workers in (("1 scorer", WORKERS), ("2 scorers", (*WORKERS, "scorer"))):
        with (
            running(settings, workers) as stack,
            closing(Crowd(stack.settings, visits(bench, LISTS_A_VISIT), VISITORS)) as crowd,
        ):
            crowd.closed_loop(WARM_UP_SECONDS)
            with cpu_used(stack) as cpu:
                outcome = crowd.closed_loop(bench.seconds)
        bench.report(f"{label}, no fallback", (outcome.lists - outcome.fallbacks) / bench.seconds, "a second")
        bench.report(f"{label}, cores busy", sum(cpu.values()) / bench.seconds)
        for name in (name for name in cpu if name.startswith("scorer")):
            bench.report(f"{label}, cores busy in {name}", cpu[name] / bench.seconds)
