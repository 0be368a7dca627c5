"""A log's events in time order, for replay. A block's rows are adjacent, and no slice cuts a block."""

from collections.abc import Iterable, Iterator

import polars as pl

from recommender.logs.columns import EVENTS, complete, occupied
from recommender.logs.log import Log
from recommender.logs.order import in_order, slices_by
from recommender.logs.spill import sorted_slices
from recommender.logs.tally import Tally
from recommender.logs.visits import with_sessions


def by_time(events: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """From a frame in normal form."""
    rows = events.select("timestamp").with_row_index("row").sort("timestamp", maintain_order=True)
    for part in slices_by(rows, "timestamp"):
        yield events[part["row"]]


def through_disk(
    batches: Iterable[pl.DataFrame], tally: Tally, start_ms: int | None = None, end_ms: int | None = None
) -> Iterator[pl.DataFrame]:
    """From a reader's batches, in bounded memory. The tally is final once the first slice comes."""

    def whole_sessions() -> Iterator[pl.DataFrame]:
        for rows in sorted_slices(map(_with_visitor, batches), "visitor"):
            events = in_order(with_sessions(rows))
            tally.merged += rows.height - events.height
            yield occupied(Log(events).between(start_ms, end_ms).events)

    for rows in sorted_slices(filter(len, whole_sessions()), "timestamp"):
        yield complete(rows.sort("timestamp", "session_id"), EVENTS)


def _with_visitor(batch: pl.DataFrame) -> pl.DataFrame:
    ids = [name for name in ("session_id", "user_id") if name in batch]
    return batch.select(*(name for name in EVENTS if name in batch), visitor=pl.coalesce(ids).hash())
