import asyncio
from contextlib import suppress

import pytest

from streams.loops import run_loops


async def test_no_loop_is_left_running_by_a_second_cancellation():
    """Nested calls get one: the outer cancels again while the inner still waits for a loop."""
    started, swallowed, ended = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def deaf_once():
        try:
            with suppress(asyncio.CancelledError):
                started.set()
                await asyncio.Future()
            swallowed.set()
            await asyncio.Future()
        finally:
            ended.set()

    loops = asyncio.create_task(run_loops(deaf_once()))
    for moment in (started, swallowed):
        await moment.wait()
        loops.cancel()
    with pytest.raises(asyncio.CancelledError):
        await loops
    assert ended.is_set()
