"""A shop's events and catalog."""

from dataclasses import dataclass, field, replace

import polars as pl

from recommender.logs.columns import CATALOG
from recommender.logs.tally import Tally


@dataclass(frozen=True)
class Log:
    """A session's events are adjacent and in time order, and sessions are in order of their start."""

    events: pl.DataFrame
    catalog: pl.DataFrame = field(default_factory=CATALOG.to_frame)
    tally: Tally = field(default_factory=Tally)
    catalog_tally: Tally = field(default_factory=Tally)

    def between(self, start_ms: int | None = None, end_ms: int | None = None) -> "Log":
        """The whole sessions that begin at `start_ms` or later, and before `end_ms`."""
        first = 0 if start_ms is None else self._first_row_from(start_ms)
        end = self.events.height if end_ms is None else self._first_row_from(end_ms)
        return replace(self, events=self.events[first:end])

    def _first_row_from(self, time: int) -> int:
        session = pl.col("session_id").to_physical()
        begins = session.ne_missing(session.shift()) & (pl.col("timestamp") >= time)
        row = self.events.select(begins.arg_true().first()).item()
        return self.events.height if row is None else int(row)
