from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from schemas.errors import InputError
from schemas.events import DAY_MS

SHOP_FILES = ("history.csv", "test.csv", "catalog.csv")


def generate(
    folder: Annotated[Path, Argument(help="Where to write the files.")],
    coveo: Annotated[
        bool, Option("--coveo", help="Write Coveo's three files, with hashes and vectors.")
    ] = False,
    events: Annotated[
        int, Option(min=100, help="About how many events. Coveo's log has 36000000.")
    ] = 100_000,
    products: Annotated[int | None, Option(min=1, help="By default 200, or 66000 with --coveo.")] = None,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same files.")] = 0,
) -> None:
    """Write a generated shop's log and catalog, to try the other commands on."""
    from firstview.progress import progress_bars
    from recommender.generate_coveo import FILES, write_coveo

    paths = [folder / name for name in (FILES if coveo else SHOP_FILES)]
    if taken := [path for path in paths if path.exists()]:
        raise InputError(f"{taken[0]} exists already. Remove it, or name another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if coveo:
            with progress_bars() as progress:
                write_coveo(folder, events, products or 66_000, seed, progress)
        else:
            _write_shop(paths, events, products or 200, seed)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error}") from error
    print(*(f"Wrote {path}" for path in paths), sep="\n")


def _write_shop(paths: list[Path], events: int, products: int, seed: int) -> None:
    from recommender.generate import EVENTS_A_SESSION, START_MS, generate_shop

    log = generate_shop(round(events / EVENTS_A_SESSION), products, seed, days=42)
    cut = START_MS + 35 * DAY_MS
    frames = log.between(None, cut).events, log.between(cut, None).events, log.catalog
    for path, frame in zip(paths, frames, strict=True):
        frame.drop("query_vector", "source", "description_vector", "image_vector", strict=False).write_csv(
            path
        )
