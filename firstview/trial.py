"""Sends a log through a pipeline of its own, which leaves nothing behind on the servers."""

import logging
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import polars as pl
import uvloop

from firstview.servers import servers
from firstview.stack import running
from recommender.progress import Progress
from schemas.lists import Recommendations
from schemas.settings import Settings
from streams.clients import OUTAGES, open_admin, open_redis
from streams.roundtrip import exact, round_trip


def through_kafka(
    events: pl.DataFrame,
    model: Path,
    settings: Settings,
    on_list: Callable[[Recommendations], object],
    progress: Progress,
) -> None:
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # It reports each retry on a brand-new topic.
    settings = replace(exact(settings), model=str(model), log_level="warning")
    with borrowed(settings, "evaluate") as own, running(own, ("sessions", "scorer")) as stack:
        uvloop.run(round_trip(stack.settings, events, on_list, progress))


@contextmanager
def borrowed(settings: Settings, purpose: str) -> Iterator[Settings]:
    """Servers with a new prefix, cleared on exit. It shares no topic, group or folder with a live shop."""
    prefix = f"{settings.prefix}-{purpose}-{secrets.token_hex(5)}"
    apart = replace(settings, prefix=prefix, group_prefix=None, input_topics=(), data=None, model_store=None)
    with servers(apart) as own:
        try:
            yield own
        finally:
            with suppress(*OUTAGES):  # Retention and expiry then clear up.
                uvloop.run(_clear(own))


async def _clear(settings: Settings) -> None:
    async with open_admin(settings) as admin, open_redis(settings) as redis:
        if topics := [name for name in await admin.list_topics() if name.startswith(settings.prefix)]:
            await admin.delete_topics(topics)
        pipeline = redis.pipeline(transaction=False)
        async for key in redis.scan_iter(f"{settings.prefix}:*", count=5000):
            pipeline.unlink(key)
            if len(pipeline) == 5000:
                await pipeline.execute()
        await pipeline.execute()
