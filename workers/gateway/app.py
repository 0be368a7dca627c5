"""Starts and stops a gateway."""

import asyncio
import logging
import resource
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiohttp import WSCloseCode, web
from aiohttp.http import HttpProcessingError
from aiohttp.log import server_logger

from schemas.errors import InputError
from schemas.settings import Settings
from streams.clients import open_producer, open_redis
from streams.loops import run_loops
from streams.topics import open_topics
from workers.gateway import api, operations
from workers.gateway.guard import guard
from workers.gateway.openapi import documented
from workers.gateway.services import Services
from workers.gateway.web import add_routes as add_web_files

IDLE_SECONDS = 75
"""Above a load balancer's usual minute, so that it is the one to close an idle connection."""
MAX_URL_BYTES = 1 << 16

log = logging.getLogger(__name__)


async def run(settings: Settings) -> None:
    if not settings.api_key:
        raise InputError("The gateway needs FIRSTVIEW_API_KEY. Make one with `openssl rand -hex 32`.")
    _allow_open_files(settings.max_sockets + 4096)
    names = await open_topics(settings)
    async with open_producer(settings) as producer, open_redis(settings) as redis:
        services = Services(settings, settings.api_key, names, producer, redis)
        await services.models.start()
        await services.live.start()
        await services.welcome.pins.start()
        async with _listening(services):
            await run_loops(
                services.hub.subscription.run(),
                services.live.follow(),
                services.welcome.pins.follow(),
                services.models.follow(),
                services.health.watch(),
                services.heartbeat.beat(),
                services.traffic.record(),
            )


@asynccontextmanager
async def _listening(services: Services) -> AsyncIterator[None]:
    async def close_sockets(_: web.Application) -> None:
        await asyncio.gather(*(socket.close(WSCloseCode.GOING_AWAY) for socket in services.hub.sockets))

    app = web.Application(middlewares=[guard(services)])
    for route in documented([*api.ROUTES, *operations.ROUTES]):
        route.add_to(app, services)
    add_web_files(app)
    app.on_shutdown.append(close_sockets)
    server_logger.addFilter(_is_our_fault)
    runner = web.AppRunner(
        app, access_log=None, shutdown_timeout=2, keepalive_timeout=IDLE_SECONDS, max_line_size=MAX_URL_BYTES
    )
    await runner.setup()
    host, port = services.settings.host, services.settings.port
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=4096).start()
        except OSError as error:
            raise InputError(f"Cannot listen on {host} port {port}: {error.strerror}.") from error
        log.info("Listening", extra={"host": host, "port": port})
        yield
    finally:
        await runner.cleanup()


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp would log a malformed request's bytes, which may hold the key."""
    return not (
        record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | web.RequestPayloadError)
    )


def _allow_open_files(wanted: int) -> None:
    """Each socket is an open file, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, allowed), hard))
