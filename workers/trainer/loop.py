"""Each round archives what Kafka has, obeys erasures, and only then learns, from the archive."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import TypeVar

from polars import DataFrame

from recommender.store import open_store
from schemas.events import DAY_MS
from schemas.products import Product
from schemas.settings import Settings
from streams.backfill import recent_marks, restore_histories
from streams.catalog import LiveCatalog
from streams.clients import now_ms, persist
from streams.context import Context, open_context
from streams.loops import run_loops
from workers.trainer.archive import archive_folder, read_archive
from workers.trainer.archivist import Archivist
from workers.trainer.feed import Feed, batches, open_feeds
from workers.trainer.lineage import Lineage
from workers.trainer.report import report_experiment
from workers.trainer.retraining import is_due, job_of, retrain
from workers.trainer.turn import Turn

T = TypeVar("T")

ERASING_SHARE = 0.1
"""Erasing reads the whole archive, so erasures wait for each other rather than take more of the time."""
ROUND_SHARE = 0.08
LONGEST_PAUSE = 5
"""A round goes over each live session from its start, so fewer rounds are less work. To keep to its
share of the time, the trainer pauses up to this many times as long as it was told."""
RETRY_SECONDS = 5

log = logging.getLogger(__name__)


async def train(settings: Settings) -> None:
    folder = archive_folder(settings)
    async with open_context(settings, "trainer") as context:
        turn = Turn(context, folder)
        async with turn.taken(), open_feeds(context) as feeds:
            with ThreadPoolExecutor(1) as thread:
                trainer = Trainer(context, Archivist(folder), feeds, thread)
                await trainer.start()
                histories = restore_histories(context, lambda: _archived_marks(settings))
                await context.run(turn.keep(), trainer.run(), report_experiment(context), histories)


def _archived_marks(settings: Settings) -> DataFrame:
    with read_archive(settings) as archive:
        return recent_marks(archive.events())


class Trainer:
    """One thread does all that touches the model or writes the archive, while the event loop stays alive."""

    def __init__(self, context: Context, archive: Archivist, feeds: Sequence[Feed], thread: Executor) -> None:
        self._context, self._archive, self._feeds, self._thread = context, archive, feeds, thread
        self._settings = settings = context.settings
        store = open_store(settings)
        assert store
        self._store = store
        self._given = settings.model
        self._lineage: Lineage | None = None
        self._live = LiveCatalog(settings, (), self._note_products)
        self._products: dict[str, Product] = {}
        self._untold: dict[str, Product] = {}
        """All that the catalog topic has changed, and those of them that the model has yet to hear of."""
        self._obeyed, self._erase_at = 0, 0.0
        self._counts = context.heartbeat.counts
        self._counts.update(archived=0, learnt=0, retrainings=0, promotions=0, trainer_failures=0)

    async def start(self) -> None:
        """A model or store that is wrong from the start ends the worker, with its reason."""
        with self._store.explained():
            head, manifest = await self._do(self._store.head), self._archive.manifest
            if head.spans and head.spans[-1][1] > manifest.batch:  # It learnt from another trainer's archive.
                manifest.batch, manifest.positions["events"] = head.spans[-1][1], head.positions
            await self._open()
        await self._live.start()

    async def run(self) -> None:
        await run_loops(self._refresh(), self._retrain(), self._live.follow())

    async def _refresh(self) -> None:
        while True:
            began = time.process_time()
            await self._round()
            least, due = self._settings.round_seconds, (time.process_time() - began) / ROUND_SHARE
            await asyncio.sleep(min(max(least, due), LONGEST_PAUSE * least))

    async def _round(self) -> None:
        # All that these erasures cover is in Kafka by now, so it will be in the archive when they are obeyed.
        erasures = len(self._context.erasures.log)
        await persist(self._archive_all)
        try:
            lineage = self._lineage or await self._open()
            if not await self._do(lineage.is_current):
                lineage = await self._open()
            if untold := list(self._untold.values()):
                self._untold = {}
                await self._do(lambda: lineage.upsert(untold))
            if erasures > self._obeyed and time.monotonic() > self._erase_at:
                await self._do(lambda: self._erase(lineage, erasures))
            while self._settings.refresh_seconds and (learnt := await self._do(lineage.learn)):
                self._counts["learnt"] += learnt
                await self._do(lineage.tidy)
            await self._do(lineage.tidy)
        except Exception:  # Each kind of storage fails in its own way. The archive goes on meanwhile.
            log.exception("Cannot refresh the model; trying again")
            self._lineage = None
            self._counts["trainer_failures"] += 1
            await asyncio.sleep(RETRY_SECONDS)
        await self._do(lambda: self._archive.tidy(now_ms() - self._settings.archive_days * DAY_MS))

    async def _archive_all(self) -> None:
        for feed in self._feeds:
            start = self._archive.manifest.positions.get(feed.kind, {})
            async for records, positions in batches(feed.consumer, start):
                rows = await self._do(feed.rows_in, records)
                await self._do(self._archive.append, feed.kind, rows, positions, now_ms())
                self._counts["archived"] += len(rows)

    def _erase(self, lineage: Lineage, count: int) -> None:
        """The models first: if we are killed between the two, the archive still tells what is left to do."""
        began, erasures = time.monotonic(), self._context.erasures.log[self._obeyed : count]
        # After a start, the log begins with erasures that the models already obey.
        done = [each for each in erasures if not self._obeyed and each.at <= lineage.head.erased]
        if sessions := self._archive.covered(done):
            self._archive.erase(sessions)
        if sessions := self._archive.covered(erasures[len(done) :]):
            lineage.unlearn(self._archive.visits(sessions), erasures[-1].at)
            self._archive.erase(sessions)
        self._obeyed, self._erase_at = count, began + (time.monotonic() - began) / ERASING_SHARE

    async def _retrain(self) -> None:
        settings = self._settings
        while settings.refresh_seconds:
            await asyncio.sleep(settings.refresh_seconds)
            if (lineage := self._lineage) and is_due(head := lineage.head, settings.retrain_hours, now_ms()):
                verdict = await retrain(job_of(settings, head, lineage.model, list(self._products.values())))
                log.info(verdict.text)
                self._counts.update(retrainings=1, promotions=int(verdict.ranker is not None))
                if lineage is self._lineage:  # After a rollback, the verdict is of the past.
                    await self._do(lineage.conclude, verdict)

    async def _open(self) -> Lineage:
        self._lineage = None
        lineage = await self._do(
            Lineage, self._store, self._archive, self._given, self._context.erasures.users
        )
        # Once in the store, the starting model is read from there, whatever becomes of its folder.
        self._given = None
        await self._live.rebase(list(lineage.model.catalog.values()), self._note_products)
        self._lineage = lineage
        return lineage

    def _note_products(self, products: Sequence[Product]) -> None:
        for known in (self._products, self._untold):
            known.update((product.sku, product) for product in products)

    async def _do(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)
