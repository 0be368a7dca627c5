"""A log's events in time order, for replay. A block's rows are adjacent, and no slice cuts a block."""

from collections.abc import Iterable, Iterator
from itertools import chain

import polars as pl

from recommender.logs.columns import EVENTS, complete, occupied
from recommender.logs.log import Log
from recommender.logs.order import distinct, in_order, slices_by
from recommender.logs.spill import sorted_slices
from recommender.logs.tally import Tally
from recommender.logs.visits import with_sessions

Period = tuple[int | None, int | None]


def by_time(events: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """From a frame in normal form."""
    rows = events.select("timestamp").with_row_index("row").sort("timestamp", maintain_order=True)
    for part in slices_by(rows, "timestamp"):
        yield events[part["row"]]


def through_disk(batches: Iterable[pl.DataFrame], tally: Tally, period: Period) -> Iterator[pl.DataFrame]:
    """From a reader's batches, in bounded memory. The tally is final after the last slice."""

    def in_sessions() -> Iterator[pl.DataFrame]:
        """Only a period or a missing session needs each visitor's events together: a sort of its own."""
        rest = map(occupied, batches)
        for batch in rest:
            if period != (None, None) or "session_id" not in batch or batch["session_id"].has_nulls():
                yield from _by_visitor(chain([batch], rest), tally, period)
            else:
                yield batch

    for rows in sorted_slices(in_sessions(), "timestamp"):
        events = distinct(rows, "timestamp", "session_id")
        tally.merged += rows.height - events.height
        yield complete(events, EVENTS)


def _by_visitor(batches: Iterable[pl.DataFrame], tally: Tally, period: Period) -> Iterator[pl.DataFrame]:
    visitor = pl.coalesce("session_id", "user_id").hash().alias("visitor")
    keyed = (batch.hstack(complete(batch, EVENTS).select(visitor)) for batch in batches)
    for rows in sorted_slices(keyed, "visitor"):
        events = in_order(with_sessions(complete(rows, EVENTS)))
        tally.merged += rows.height - events.height
        if (inside := Log(events).between(*period).events).height:
            yield occupied(inside)
