"""Walks a log in time order, so that no example comes from an index that knows its session."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from recommender.index.trail import first_events
from recommender.model import Model

FOLDS = 8
EVENTS_AT_ONCE = 2_000_000


def folds_of(events: pl.DataFrame, count: int = FOLDS) -> Iterator[pl.DataFrame]:
    """Consecutive runs of whole sessions, with about as many events each."""
    starts = np.append(first_events(events)["row"].to_numpy(), len(events))
    cuts = starts[np.searchsorted(starts, np.linspace(0, len(events), count + 1))]
    return (events[start:end] for start, end in pairwise(cuts.tolist()))


def learn(model: Model, events: pl.DataFrame) -> None:
    for part in folds_of(events, len(events) // EVENTS_AT_ONCE + 1):
        model.apply(model.summarise(part))
