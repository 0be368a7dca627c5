"""Runs a worker's endless loops side by side."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any


async def run_loops(*loops: Coroutine[Any, Any, None]) -> None:
    """Run until one of them fails or we are cancelled, then stop them all.

    A TaskGroup would cancel once and could wait for ever: on Python 3.11 `wait_for`, which the Redis and
    Kafka clients use, swallows a cancellation that comes just as its result does.
    """
    tasks = [asyncio.create_task(loop) for loop in loops]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        for task in done:
            task.result()
    finally:
        while running := [task for task in tasks if task.cancel()]:
            with suppress(asyncio.CancelledError):  # We are ending anyway, and must leave no loop behind.
                await asyncio.wait(running, timeout=3)  # Long enough for a loop to clean up.
        await asyncio.gather(*tasks, return_exceptions=True)
