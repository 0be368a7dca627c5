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
    config: Config = None,
) -> None:
    """Send a log to a running stack, in time order."""
    import time

    import uvloop

    from firstview.progress import progress_bars
    from schemas.settings import load_settings
    from streams.clients import open_producer
    from streams.replay import replay
    from streams.topics import open_topics

    if speed is not None and not 0 < speed < float("inf"):
        raise InputError("--speed must be above 0. Leave it out to send as fast as possible.")
    settings = load_settings(config, prefix=prefix)

    async def send() -> int:
        names = await open_topics(settings)
        with progress_bars() as progress:
            async with open_producer(settings) as producer:
                return await replay(producer, names, logs.stream(progress), speed)

    began = time.monotonic()
    count = uvloop.run(send())
    print(f"Sent {count:,} events to {prefix}.events in {time.monotonic() - began:.1f} s.")
