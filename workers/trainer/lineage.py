"""The trainer's own copy of the serving model, and every change that it publishes."""

import logging
import secrets
import shutil
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from recommender.admission import COLUMNS
from recommender.index.delta import Delta
from recommender.model import Model
from recommender.ranking.ranker import Ranker
from recommender.refresh import MEMORY_EVENTS, MEMORY_MS, Refresher
from recommender.store import Store, key_of
from recommender.training.contest import Verdict
from recommender.versions import Position, Version
from schemas.products import Product
from streams.clients import now_ms
from workers.trainer.archive import Archive, within

BASE_MS = 3_600_000
MAX_DELTAS = 1000
MIN_BASE_BYTES = 1 << 20
"""Deltas become a new version after an hour, or once they are many or outweigh their base."""

log = logging.getLogger(__name__)


class Lineage:
    """After an error, its model may be ahead of the store: open a new one."""

    def __init__(
        self, store: Store, archive: Archive, given: str | None, erased_users: Iterable[str] = ()
    ) -> None:
        self._store, self._archive, self._erased_users = store, archive, erased_users
        self.head = head = store.head()
        if not head.versions or (given and key_of(given) != head.given):
            self._start_from(given)
        elif rollback := store.awaited_rollback(head):
            head.rollback, head.retrained, head.retrained_events = rollback[0], now_ms(), head.events
            head.turn_to(rollback[1])
            # What came since stays unlearnt: it may be the reason for the rollback.
            head.spans.append((archive.manifest.batch, archive.manifest.batch))
            self._publish()
            log.info("Rolled back", extra={"model": head.serving.name})
        with store.base(head.serving.key) as folder:
            self.model, self._base_bytes = Model.load(folder), _size(folder)
        self._delta_bytes = 0
        for name in head.deltas:
            self.model.apply(Delta.from_bytes(data := store.delta(name).delta))
            self._delta_bytes += len(data)
        self._catalog_changed = False
        self._refresher = Refresher(self.model)
        recent = [(max(after, now_ms() - MEMORY_MS), end) for after, end in head.spans]
        for part in archive.latest(recent, MEMORY_EVENTS):
            events = archive.scan("events", [part]).filter(within(recent)).select(COLUMNS)
            self._refresher.recall(events.collect(), part.batches[1])
        store.prune(head)

    def is_current(self) -> bool:
        """Whether the store is as we left it, and no rollback waits."""
        stored = self._store.head()
        return stored.revision == self.head.revision and not self._store.awaited_rollback(stored)

    def upsert(self, products: Sequence[Product]) -> None:
        self.model.upsert(products)
        self._catalog_changed = True

    def learn(self) -> int:
        """Learn and publish what is new in the next file of the archive. Returns how many events that was."""
        head, (after, cursor) = self.head, self.head.spans[-1]
        part = next(
            (part for part in self._archive.manifest.parts["events"] if part.batches[1] > cursor), None
        )
        if part is None:
            return 0
        rows = self._archive.scan("events", [part]).filter(pl.col("batch") > cursor)
        events = rows.select(*COLUMNS, "partition", "offset", "arrived").collect()
        offset = pl.col("offset")
        reach = events.group_by("partition").agg(
            pl.col("arrived").max(), first=offset.min(), end=offset.max() + 1
        )
        if delta := self._refresher.learn(events, part.batches[1]):
            self._add(delta, {partition: (first, end) for partition, _, first, end in reach.rows()})
        head.positions |= {partition: Position(end, arrived) for partition, arrived, _, end in reach.rows()}
        head.spans[-1], head.events = (after, part.batches[1]), head.events + len(events)
        self._publish()
        return len(events)

    def unlearn(self, visits: pl.DataFrame, until: int) -> None:
        """Take the `erased` events out of the serving model, and of every version to roll back to."""
        if visits.is_empty():
            return
        for version in self.head.versions:
            learnt = visits.filter(within(version.spans))
            if learnt["erased"].any() and (delta := self._refresher_of(version).undoing(learnt)):
                version.undoings.append(self._store.add_delta(delta.to_bytes(), {}))
        if delta := self._refresher.unlearn(visits.filter(within(self.head.spans))):
            self._add(delta, {})
        self.head.erased = until
        self._publish()

    def conclude(self, verdict: Verdict) -> None:
        """Note how a new ranker fared, and serve it if it won."""
        head, model = self.head, self.model
        head.retrained, head.retrained_events, head.verdict = now_ms(), head.events, verdict.text
        model.extras |= verdict.extras
        if verdict.ranker:
            model.ranker, model.notes = Ranker(verdict.ranker), [verdict.text]
        if verdict.ranker or verdict.extras:
            self.save_version("new ranker" if verdict.ranker else "welcome classifier")
        else:
            self._publish()

    def tidy(self) -> None:
        """Keep short what a starting scorer must read, and let old versions go."""
        head, now = self.head, now_ms()
        changed = self._catalog_changed or head.deltas
        heavy = len(head.deltas) >= MAX_DELTAS or self._delta_bytes > max(self._base_bytes, MIN_BASE_BYTES)
        if heavy or (changed and now > head.serving.created + BASE_MS):
            self.save_version("refreshed")
        elif head.drop_old(now):
            self._publish()
            self._store.prune(head)

    def save_version(self, why: str) -> None:
        head, number, key = self.head, self._next_number(), secrets.token_hex(8)
        self.model.name = f"{datetime.now(UTC):%Y%m%d}-v{number}"
        self.model.forget(list(self._erased_users))  # The starting model may know them from its own log.
        self._base_bytes = self._upload(self.model, key)
        has_ranker, spans = self.model.ranker is not None, head.spans[:]
        self._serve(
            Version(number, self.model.name, key, head.serving.origin, now_ms(), why, has_ranker, spans)
        )
        self._publish()
        self._store.prune(head)
        self._delta_bytes, self._catalog_changed = 0, False

    def _refresher_of(self, version: Version) -> Refresher:
        """Our own model knows the products of the versions that it grew from, so only others are loaded."""
        if self.head.grew_from(version):
            return self._refresher
        with self._store.base(version.key) as folder:
            return Refresher(Model.load(folder))

    def _start_from(self, given: str | None) -> None:
        """Serve a starting model, and learn on top of it what the archive has from after its training."""
        head, key = self.head, key_of(given)
        model = Model.load(Path(given)) if given else Model()
        if given:
            self._store.add_base(key, Path(given))
        else:
            self._upload(model, key)
        why = "starting model" if given else "new shop"
        head.versions = [version for version in head.versions if version.key != key]
        self._serve(
            Version(self._next_number(), model.name, key, key, now_ms(), why, model.ranker is not None)
        )
        after = min(model.trained_until, self._archive.manifest.batch)
        head.spans, head.given, head.retrained, head.verdict = [(after, after)], key, now_ms(), ""
        head.events = head.retrained_events = 0
        if rollback := self._store.awaited_rollback(head):
            head.rollback = rollback[0]
        self._publish()

    def _serve(self, version: Version) -> None:
        self.head.versions.append(version)
        self.head.turn_to(version)
        self.head.drop_old(now_ms())
        log.info("Saved a model version", extra={"model": version.name, "why": version.why})

    def _next_number(self) -> int:
        self.head.issued += 1
        return self.head.issued

    def _upload(self, model: Model, key: str) -> int:
        work = self._archive.folder / "work"
        shutil.rmtree(work, ignore_errors=True)
        model.save(folder := work / "model")
        self._store.add_base(key, folder)
        size = _size(folder)
        shutil.rmtree(work)
        return size

    def _add(self, delta: Delta, offsets: Mapping[int, tuple[int, int]]) -> None:
        self.head.deltas.append(self._store.add_delta(data := delta.to_bytes(), offsets))
        self._delta_bytes += len(data)

    def _publish(self) -> None:
        self._store.publish(self.head)


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir())
