"""How fast `firstview replay` sends a log, and in how much memory."""

import os
import subprocess
import sys
import time

from benchmarks.bench import Bench

SIZES = (1_000_000, 4_000_000)


def run(bench: Bench) -> None:
    from recommender.generate_coveo import write_coveo

    for size in SIZES:
        write_coveo(log := bench.work / f"replay-{size}", size, 20_000, 0)
        settings = bench.settings()
        command = [sys.executable, "-P", "-m", "firstview", "replay", str(log), "--prefix", settings.prefix]
        variables = os.environ | {"FIRSTVIEW_KAFKA": settings.kafka or ""}
        began = time.monotonic()
        with subprocess.Popen(
            command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as replay:
            _, _, usage = os.wait4(replay.pid, 0)
            sent = int(replay.communicate()[0].split()[1].replace(b",", b""))
        what = f"replay of {sent:,} generated events, from CSV"
        bench.report(what, sent / (time.monotonic() - began), "events/s")
        bench.report(what, sent / (usage.ru_utime + usage.ru_stime), "events/CPU-s")
        bench.report(f"{what}: peak memory", usage.ru_maxrss / 1024, "MB")
