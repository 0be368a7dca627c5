"""Helpers for any test."""

import asyncio
import contextlib
import os
import secrets
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import aiohttp
import psutil
import pytest

from firstview.servers import free_port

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


def program(name):
    """The path of a program that a test needs. Without it the test is skipped, or fails in CI."""
    path = shutil.which(name)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def first_list(url, key, sku):
    """Send a new session's first view to a gateway, and return the list that its WebSocket is pushed."""

    async def visit():
        async with aiohttp.ClientSession(url, raise_for_status=True) as web:
            shop = {"Authorization": f"Bearer {key}"}
            session = await (await web.post("/v1/sessions", headers=shop)).json()
            async with web.ws_connect("/v1/ws") as socket:
                await socket.send_json({"token": session["token"]})
                await socket.send_json([{"type": "view", "sku": sku}])
                return await socket.receive_json(timeout=120)

    return asyncio.run(visit())


def new_prefix():
    return f"test-{secrets.token_hex(5)}"


def isolated(servers, prefix):
    """Those servers, with a port and a key that no other test has."""
    return replace(servers, prefix=prefix, port=free_port(), api_key=secrets.token_hex(32))
