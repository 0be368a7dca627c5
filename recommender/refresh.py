"""Teaches a model new events as they come. The trainer and `evaluate --refresh` both go through here."""

import polars as pl

from recommender.admission import Admission, keyed, within_limits
from recommender.index.delta import Delta
from recommender.model import Model
from schemas.visitors import MARK_SECONDS

MEMORY_MS = MARK_SECONDS * 1000
MEMORY_EVENTS = 2_000_000
"""How long, and how many, events are remembered: for sessions that go on, and products that await support."""

_MAX_CHUNKS = 256


class Refresher:
    """Whatever the batches, the model has counted each remembered session once, as far as it is admitted."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._memory = pl.DataFrame()

    def learn(self, events: pl.DataFrame, now: int) -> Delta | None:
        """Learn events in any order, repeats included. Returns the change, for copies of the model."""
        new = self._rows(events, now)
        if new.is_empty():
            return None
        self._expire(new, now)
        admission = Admission(self._model, new)
        supporters = self._remembered("key", admission.awaited)["visitor"]
        before = self._remembered("visitor", pl.concat([new["visitor"], supporters]))
        after = within_limits(pl.concat([before, new]))
        self._memory = pl.concat([self._memory, after[len(before) :]])
        delta = self._change(admission.known(before), admission.admitted(after))
        if delta:
            self._model.apply(delta)
        return delta

    def recall(self, events: pl.DataFrame, now: int) -> None:
        """Remember events that the model learnt before it was saved."""
        new = self._rows(events, now)
        self._expire(new, now)
        self._memory = within_limits(pl.concat([self._memory, new]))

    def unlearn(self, events: pl.DataFrame) -> Delta | None:
        """Apply `undoing`, and forget the erased events."""
        erased = self._rows(events.filter("erased"), 0)["event"]
        if self._memory.width:
            self._memory = self._memory.remove(pl.col("event").is_in(erased.implode()))
        if delta := self.undoing(events):
            self._model.apply(delta)
        return delta

    def undoing(self, events: pl.DataFrame) -> Delta | None:
        """What takes the `erased` ones out of a model that learnt all these events of some visitors."""
        before, after = (within_limits(self._rows(each, 0)) for each in (events, events.remove("erased")))
        known = Admission(self._model, before.clear()).known
        return self._change(known(before), known(after))

    def _rows(self, events: pl.DataFrame, now: int) -> pl.DataFrame:
        return keyed(events, self._model).with_columns(learnt=pl.lit(now, pl.Int64))

    def _remembered(self, column: str, values: pl.Series) -> pl.DataFrame:
        if values.is_empty():
            return self._memory.clear()
        return self._memory.filter(pl.col(column).is_in(values.unique().implode()))

    def _expire(self, new: pl.DataFrame, now: int) -> None:
        memory = self._memory if self._memory.width else new.clear()
        memory = memory[memory["learnt"].search_sorted(now - MEMORY_MS) :].tail(MEMORY_EVENTS)
        self._memory = memory.rechunk() if memory.n_chunks() > _MAX_CHUNKS else memory

    def _change(self, before: pl.DataFrame, after: pl.DataFrame) -> Delta | None:
        """The difference, summed over only the sessions that differ."""
        changed = pl.concat([before, after]).filter(pl.col("event").is_unique())["session_id"]
        if changed.is_empty():
            return None
        start = pl.col("timestamp").min().over("session_id")
        before, after = (
            rows.filter(pl.col("session_id").is_in(changed.implode()))
            .with_columns(start=start)
            .sort("start", "session_id", "timestamp", "type", "key")
            for rows in (before, after)
        )
        return self._model.summarise(after, before)
