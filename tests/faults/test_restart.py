"""`serve` is stopped or killed with all that it runs, and started again on the same data."""

import asyncio
import secrets
import signal
import subprocess
from contextlib import suppress

import aiohttp
import msgspec
import psutil
import pytest
from pipeline_support import Offline, content, until
from rig import client
from support import FIRSTVIEW

from firstview.servers import free_port
from recommender.logs import by_time, iter_events
from schemas.lists import Recommendations
from schemas.settings import Settings

pytestmark = pytest.mark.faults


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
async def test_the_whole_stack_goes_on_where_it_was(ending, shop, model_folder, tmp_path, monkeypatch):
    port, key = free_port(), secrets.token_hex(32)
    for name, value in {"API_KEY": key, "DEADLINE_MS": "0", "REFRESH_SECONDS": "0"}.items():
        monkeypatch.setenv(f"FIRSTVIEW_{name}", value)
    command = [*FIRSTVIEW, "serve", "--model", model_folder, "--port", str(port), "--data", tmp_path]
    events = shop.events.head(3000)
    blocks = [part for each in by_time(events) for part in each.partition_by("timestamp")]
    arrays = [
        [e for block in blocks[at : at + 50] for e in iter_events(block)] for at in range(0, len(blocks), 50)
    ]
    expected = Offline(model_folder).lists(events, Settings(), last_only=True)

    async def accepted(array):
        with suppress(aiohttp.ClientError):
            async with web.post("/v1/events", data=msgspec.json.encode(array)) as response:
                return response.status == 202

    async def has_its_list(session_id):
        async with web.get(f"/v1/sessions/{session_id}/recommendations") as response:
            body = await response.read()
        return (
            response.ok and [content(msgspec.json.decode(body, type=Recommendations))] == expected[session_id]
        )

    serve = await asyncio.create_subprocess_exec(*command, stdout=subprocess.DEVNULL)
    try:
        async with client(f"http://127.0.0.1:{port}", key) as web:
            for number, array in enumerate(arrays):
                await until(lambda array=array: accepted(array), 300)
                if number == len(arrays) // 4:
                    await until(lambda: _ready(web), 300)
                if number == len(arrays) // 2:
                    await _end(serve, ending)
                    serve = await asyncio.create_subprocess_exec(*command, stdout=subprocess.DEVNULL)
            for session_id in expected:
                await until(lambda session_id=session_id: has_its_list(session_id))
    finally:
        await _end(serve, signal.SIGTERM)


async def _ready(web):
    async with web.get("/readyz") as response:
        return response.ok


async def _end(serve, ending):
    children = psutil.Process(serve.pid).children(recursive=True)
    serve.send_signal(ending)
    if ending == signal.SIGKILL:
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
    await serve.wait()
    await asyncio.to_thread(psutil.wait_procs, children, 10)
