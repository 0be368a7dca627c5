"""The same model without the catalog's metadata, to show how much of its quality rests on that."""

from dataclasses import replace

import numpy as np
import polars as pl

from recommender.index.trail import first_events, session_hashes
from recommender.logs import Log, catalog_frame
from recommender.model import Model
from recommender.progress import Progress, quiet
from recommender.training import train
from schemas.errors import InputError

NAME = "without metadata"


def without_metadata(model: Model, history: Log, progress: Progress = quiet) -> Model:
    """Retrain on exactly the model's own sessions, which `history` must hold. It may hold others too."""
    ids = first_events(history.events)["session_id"]
    own = ids.filter(np.isin(session_hashes(ids), model.sessions))
    if len(own) < len(model.sessions):
        raise InputError(
            f"--ablation needs the log that the model was trained on, but this one holds only {len(own):,} "
            f"of its {len(model.sessions):,} sessions."
        )
    events = history.events.filter(
        pl.col("session_id").is_in(own.implode()), pl.col("timestamp") <= model.trained_until
    )
    log = Log(events, catalog_frame(model.catalog.values()))  # Variants and availability still count.
    return train(log, replace(model.recipe, metadata=False), progress)
