"""Helpers for any test."""

import os
import subprocess
import sys
import time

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
