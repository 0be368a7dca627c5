import sys
from typing import Annotated

import typer

from firstview.commands.flags import Config
from firstview.commands.options import LogOptions, reads_logs
from schemas.errors import InputError


@reads_logs
def replay(
    logs: LogOptions,
    prefix: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="The stack to send to. Required, so history never reaches a live shop by accident.",
        ),
    ],
    speed: Annotated[
        float | None,
        typer.Option(metavar="X", help="Times the log's own pace.  [default: as fast as possible]"),
    ] = None,
    histories: Annotated[
        bool,
        typer.Option(
            "--histories",
            help="Send only what welcome lists need: known users' last 60 days. Safe on a live shop.",
        ),
    ] = False,
    config: Config = None,
) -> None:
    """Send a log to a running stack, in time order."""
    import time

    import uvloop

    from firstview.progress import progress_bars
    from schemas.settings import load_settings
    from streams.backfill import seed
    from streams.clients import open_producer
    from streams.replay import replay
    from streams.topics import is_read, open_topics

    if speed is not None and not 0 < speed < float("inf"):
        raise InputError("--speed must be above 0. Leave it out to send as fast as possible.")
    if histories and speed:
        raise InputError("--histories sends as fast as possible, so leave out --speed.")
    settings = load_settings(config, prefix=prefix)

    async def send() -> int:
        names = await open_topics(settings)
        if not await is_read(settings, names):
            print(
                f"No session worker reads {prefix}.events now. The events will wait there.", file=sys.stderr
            )
        with progress_bars() as progress:
            if histories:
                return await seed(settings, logs.read(progress).events)
            async with open_producer(settings) as producer:
                return await replay(producer, names, logs.stream(progress), speed)

    began = time.monotonic()
    count = uvloop.run(send())
    print(f"Sent {count:,} events to {prefix}.events in {time.monotonic() - began:.1f} s.")
    if histories and not count:
        print("No session of the last 60 days names a user, other than erased ones.")
