from pathlib import Path
from typing import Annotated

import typer

from firstview.commands.options import LogOptions, reads_logs


@reads_logs
def train(
    logs: LogOptions, out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write the model.")]
) -> None:
    """Train a model on a click log. It needs no server."""
    from firstview.progress import progress_bars
    from recommender import training
    from recommender.folder import check_replaceable

    check_replaceable(out)
    with progress_bars() as progress:
        model = training.train(logs.read(progress), progress=progress)
    model.save(out)
    for note in model.notes:
        print(note)
    print(f"Wrote model {model.name} to {out}")
