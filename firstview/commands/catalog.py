import sys
from pathlib import Path
from typing import Annotated

import typer

from firstview.commands.flags import Config
from schemas.errors import InputError

ROWS = 2000


def catalog(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A catalog, in any format that `train` reads.")
    ],
    prefix: Annotated[str, typer.Option(metavar="NAME", help="The stack to send to.")],
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="OURS=THEIRS", help="Name a column, as sku=item_id. Repeatable."),
    ] = None,
    config: Config = None,
) -> None:
    """Send a catalog file to a running stack. What the file leaves blank keeps its value."""
    import msgspec
    import uvloop

    from firstview.progress import progress_bars
    from recommender.logs import CATALOG, Dialect
    from recommender.logs.read import check_groups
    from recommender.logs.reader import Reader
    from schemas.layouts import Aliases
    from schemas.products import decode_changes
    from schemas.settings import load_settings
    from streams.catalog import send_changes
    from streams.clients import OUTAGES, open_producer
    from streams.topics import open_topics

    settings = load_settings(config, prefix=prefix)
    reader = Reader(Dialect(Aliases(column or (), ())))

    async def send() -> int:
        names, sent = await open_topics(settings), 0
        with progress_bars() as progress:
            list(reader.events((), file, progress))
            check_groups(reader.catalog())
            slices = list(reader.product_rows().cast(CATALOG).iter_slices(ROWS))
            async with open_producer(settings) as producer:
                for rows in progress(slices, "Sending"):
                    stated = [{k: v for k, v in row.items() if v is not None} for row in rows.to_dicts()]
                    changes, rejections = decode_changes(msgspec.msgpack.encode(stated))
                    for each in rejections:
                        print(f"Skipped {stated[each.index or 0]['sku']!r}: {each.reason}", file=sys.stderr)
                    await send_changes(producer, names, changes)
                    sent += len(changes)
        return sent

    try:
        sent = uvloop.run(send())
    except OUTAGES as error:
        raise InputError(
            f"Kafka did not take the catalog ({error!r}). It is safe to send it again."
        ) from error
    print(*reader.catalog_tally.lines("catalog"), sep="\n", file=sys.stderr)
    print(f"Sent {sent:,} products to {prefix}.catalog.")
