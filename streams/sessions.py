"""The session worker: one Faust agent forwards events to their partition, and one keeps their sessions."""

import asyncio
import faulthandler

from schemas.settings import Settings
from streams.clients import TIMEOUT_SECONDS, persist
from streams.context import Context, open_context
from streams.forwarder import Forwarder
from streams.lag import open_lag
from streams.tracker import Tracker

ROUND_SECONDS = 3
WEDGED_ROUNDS = 10


async def run(settings: Settings) -> None:
    try:
        await _run(settings)
    finally:
        # A Faust app that could not stop restarts its cancelled tasks, and the process would never end.
        faulthandler.dump_traceback_later(5, exit=True)


async def _run(settings: Settings) -> None:
    async with open_context(settings, "sessions") as context:
        forwarder, tracker = Forwarder(context), Tracker(context)
        context.heartbeat.counts.update(events=0, forwarded=0, rejected=0, rebuilds=0)
        context.heartbeat.partitions = lambda: [
            *forwarder.inbox.backlogs,
            *(each.partition for each in tracker.inbox.backlogs.values() if not each.rebuilding),
        ]
        await context.run(
            forwarder.app.serve(),
            forwarder.run(),
            tracker.app.serve(),
            tracker.run(),
            persist(lambda: _watch(context, forwarder, tracker)),
        )


async def _watch(context: Context, forwarder: Forwarder, tracker: Tracker) -> None:
    """Tell quiet partitions where they stand, and end the worker if Faust silently stops delivering."""
    rounds = 0
    async with open_lag(context.settings, context.names) as lag:
        while True:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await lag.measure()
            ours = {**forwarder.inbox.backlogs, **tracker.inbox.backlogs}
            for partition, backlog in ours.items():
                backlog.committed = lag.committed.get(partition)
            idle = not any(backlog.size for backlog in ours.values())
            starved = ours.keys() & lag.stalled(0) if idle else set()
            rounds = rounds + 1 if starved else 0
            if rounds > WEDGED_ROUNDS:
                raise RuntimeError(f"Faust no longer delivers the records of {min(starved)}")
            await asyncio.sleep(ROUND_SECONDS)
