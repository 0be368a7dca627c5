from pathlib import Path
from typing import Annotated

import typer

from firstview.commands.flags import Config
from firstview.commands.options import LogOptions, reads_logs


@reads_logs
def train(
    logs: LogOptions,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write the model.")],
    config: Config = None,
) -> None:
    """Train a model on a click log. It needs no server."""
    from firstview.progress import progress_bars
    from recommender import training
    from recommender.folder import check_replaceable
    from recommender.returning.training import add_classifier
    from schemas.settings import load_settings

    settings = load_settings(config, time_zone=logs.time_zone)
    check_replaceable(out)
    with progress_bars() as progress:
        log = logs.read(progress)
        model = training.train(log, progress=progress)
        if welcome := add_classifier(model, log.events, settings.time_zone, progress):
            model.notes.append(welcome)
    model.save(out)
    for note in model.notes:
        print(note)
    print(f"Wrote model {model.name} to {out}")
    if welcome:
        print("Welcome lists need each user's history: `firstview replay --histories` sends those.")
