"""Helpers for any test."""

import contextlib
import os
import subprocess
import sys
import time

import psutil

FIRSTVIEW = [sys.executable, "-P", "-m", "firstview"]


def eventually(condition, timeout=120, every=0.05):
    """Wait for `condition()` to be truthy, and return that value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still not true after {timeout} s"
        time.sleep(every)
    return value


def run_cli(*arguments, env=None, cwd=None, timeout=600):
    """Run `firstview` in a process of its own. `env` adds to the environment."""
    return subprocess.run(
        [*FIRSTVIEW, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def alive(processes):
    """Those of these psutil processes that still run."""
    running = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                running.append(process)
    return running
