"""Keeps a running experiment's report in Redis, where the gateway finds it."""

import asyncio
import logging
import time

from msgspec import json

from recommender.experiments.analysis import analyse
from schemas.settings import Settings
from streams.context import Context
from workers.trainer.archive import read_archive

SHARE = 0.05
"""Of the time, at most this much goes to the report: a large experiment gets one less often."""
LIFE_SECONDS = 86_400

log = logging.getLogger(__name__)


async def report_experiment(context: Context) -> None:
    settings, key = context.settings, context.names.key("experiment", "report")
    while settings.arms:
        began = time.process_time()
        try:
            await context.redis.set(key, await asyncio.to_thread(_report, settings), ex=LIFE_SECONDS)
        except Exception:
            log.exception("Cannot report on the experiment")
        await asyncio.sleep(max(2 * settings.round_seconds, (time.process_time() - began) / SHARE))


def _report(settings: Settings) -> bytes:
    with read_archive(settings) as archive:
        return json.encode(analyse(archive.events(), archive.exposures(), settings))
