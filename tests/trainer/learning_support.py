"""What the trainer's tests share."""

from itertools import count

import numpy as np
import polars as pl

from recommender.index.delta import Delta
from recommender.index.popularity import COLUMN
from recommender.logs.columns import EVENTS
from recommender.logs.frames import frame_of
from recommender.model import Model
from recommender.versions import Position
from schemas.events import VIEW, Event
from schemas.sessions import Session

NOW = 1_800_000_000_000

_offsets = count()


def visit(session, *skus, at=NOW, kind="view", **fields):
    return [Event(session, at + 1000 * step, kind, sku, **fields) for step, sku in enumerate(skus)]


def order(session, *skus, at=NOW, **fields):
    """Views them in turn, then buys them together."""
    bought = [Event(session, at + 60_000, "purchase", sku, **fields) for sku in skus]
    return visit(session, *skus, at=at, **fields) + bought


def frame(events):
    """In the order given, repeats and all."""
    return frame_of(list(events), EVENTS)


def after(model, *skus):
    """The list for a first view of each."""
    sessions = [Session([(NOW, VIEW, sku)], [], first_event=NOW, first_view=NOW) for sku in skus]
    return [ranking.products[:20] for ranking in model.rank(sessions)]


def views(model, sku):
    return round(float(model.index.popularity.counts[model.index.products.ids.get(sku, 0), COLUMN["views"]]))


def sums(model):
    """Every count and edge that does not fade, by name."""
    index, names = model.index, model.index.products.names
    found = {sku: views(model, sku) for sku in names if views(model, sku)}
    for relation in ("next", "together", "purchase"):
        for row, column, weight, sessions in index.graphs[relation].edges(np.arange(len(names))).tolist():
            found[relation, names[row], names[column]] = weight
            found[relation, names[row], names[column], "sessions"] = sessions
    return found


def archive(archivist, events, now=NOW):
    """As if they had come in one record."""
    offset = next(_offsets)
    place = {"partition": pl.lit(0, pl.Int32), "offset": pl.lit(offset, pl.Int64), "arrived": pl.lit(now)}
    archivist.append("events", frame(events).with_columns(**place), {0: Position(offset + 1, now)}, now)


def served(store):
    """The model that a scorer would load now."""
    head = store.current()
    with store.base(head.serving.key) as folder:
        model = Model.load(folder)
    for name in head.deltas:
        model.apply(Delta.from_bytes(store.delta(name).delta))
    return model
