import asyncio
import secrets
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace

import pytest
from gateway_client import connect
from support import isolated, new_prefix

from firstview.servers import free_port
from firstview.stack import Worker


@pytest.fixture(scope="session")
def gateway_settings(servers):
    """One gateway process with no other worker, so that a test decides which lists there are."""
    settings = replace(isolated(servers, new_prefix()), origins=("https://shop.example",))
    with Worker("gateway", settings):
        yield settings


@pytest.fixture
async def gateway(gateway_settings):
    async with connect(gateway_settings) as client:
        yield client


@pytest.fixture
def session():
    return secrets.token_hex(8)


@pytest.fixture
async def another_gateway(gateway_settings):
    """Starts a gateway in this process, on the same topics, with some settings changed."""
    from workers.gateway import run

    @asynccontextmanager
    async def running(settings):
        task = asyncio.create_task(run(settings))
        try:
            async with connect(settings) as client:
                client.stop = task.cancel
                yield client
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

    async with AsyncExitStack() as exits:
        yield lambda **changes: exits.enter_async_context(
            running(replace(gateway_settings, port=free_port(), **changes))
        )
