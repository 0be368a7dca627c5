"""The models that a scorer serves, under the live catalog."""

import asyncio
import logging
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from time import monotonic
from typing import Self

from recommender.catalog import Catalog
from recommender.folder import read_products
from recommender.index.delta import Delta
from recommender.model import Model
from recommender.warmup import VISIT
from schemas.delivery import RankedList
from schemas.explanations import Explanation
from schemas.lists import Ranking
from schemas.products import Product
from schemas.sessions import Request, Session
from streams.catalog import LiveCatalog
from streams.clients import now_ms
from streams.context import Context
from streams.loops import run_loops
from workers.follower import ModelFollower

BREATH_SECONDS = 0.004
LEARNING_SHARE = 0.125
"""A delta takes turns with the lists, and gets this much time for each second that they had."""
DELTA_AGE_MS = 600_000

log = logging.getLogger(__name__)


class Models:
    """The shop's own model, and those of an experiment's arms."""

    def __init__(self, context: Context) -> None:
        self._settings = settings = context.settings
        self._heartbeat = context.heartbeat
        self._erasures, self._obeyed = context.erasures.log, 0
        self._own, self._version, self._refreshes = _load(None), "", 0
        self._arms = {label: _load(arm.model) for label, arm in settings.labelled_arms.items() if arm.model}
        self._changed: dict[str, Product] = {}
        """What the live catalog has told the shop's model."""
        self._live = LiveCatalog(settings, (), self._upsert)
        self._follower = ModelFollower(settings, self._swap, self._refresh)

    @classmethod
    async def load(cls, context: Context) -> Self:
        models = await asyncio.to_thread(cls, context)
        await models._follower.start()
        await models._live.start()
        return models

    @property
    def catalog(self) -> Catalog:
        return self._live.catalog

    async def follow(self) -> None:
        await run_loops(self._live.follow(), self._follower.follow())

    def rank(self, requests: Sequence[Request], late_before: float = 0) -> list[RankedList]:
        """A list for each request, in order. Those that arrived before `late_before` get the cheap blend."""
        self._forget_erased()
        arms = [self._settings.arm_of(request.session_id) for request in requests]
        groups: defaultdict[tuple[Model, bool], list[int]] = defaultdict(list)
        for at, (request, arm) in enumerate(zip(requests, arms, strict=True)):
            groups[self._model(arm), request.arrived < late_before].append(at)
        lists = {}
        for (model, late), positions in groups.items():
            rankings, fallback = rank_safely(model, [requests[at].session for at in positions], late)
            for at, ranking in zip(positions, rankings, strict=True):
                request = requests[at]
                lists[at] = RankedList(
                    request.session_id,
                    request.session.timestamp,
                    request.revision,
                    request.trigger,
                    model.name,
                    fallback,
                    ranking,
                    arms[at],
                    request.arrived,
                    variants=self.catalog.variants_in(request.session),
                )
        return [lists[at] for at in range(len(requests))]

    def explain(self, session_id: str, session: Session) -> Explanation:
        self._forget_erased()
        return self._model(self._settings.arm_of(session_id)).explain([session])[0]

    def _model(self, arm: str | None) -> Model:
        return self._arms.get(arm or "", self._own)

    def _forget_erased(self) -> None:
        """The trainer unlearns what it archived, but a model may know a user from its training log."""
        if new := self._erasures[self._obeyed :]:
            self._obeyed += len(new)
            for model in (self._own, *self._arms.values()):
                model.forget(erasure.id for erasure in new if erasure.kind == "user")

    def _upsert(self, products: Sequence[Product]) -> None:
        if products := [product for product in products if product != self._changed.get(product.sku)]:
            self._changed.update((product.sku, product) for product in products)
            for model in (self._own, *self._arms.values()):
                model.upsert(products)

    async def _swap(self, folder: Path | None, deltas: Sequence[bytes]) -> None:
        """The next model is made ready in a thread while lists go on, and steps in between two batches."""
        told = dict(self._changed)
        model, products = await asyncio.to_thread(_prepare, folder, deltas, list(told.values()))
        await self._live.rebase(products, self._upsert)
        if since := [product for sku, product in self._changed.items() if product is not told.get(sku)]:
            model.upsert(since)
        self._own, self._version, self._obeyed = model, model.name, 0
        self._name(len(deltas))

    async def _refresh(self, delta: bytes) -> None:
        index, turn_ends = self._own.index, 0.0
        users = len(index.users)
        for _ in index.applying(Delta.from_bytes(delta)):
            if len(index.users) > users:  # The delta may be from before one of them was erased.
                recent = bisect_left(self._erasures, now_ms() - DELTA_AGE_MS, key=attrgetter("at"))
                users, self._obeyed = len(index.users), min(self._obeyed, recent)
            if (paused := monotonic()) > turn_ends:
                await asyncio.sleep(BREATH_SECONDS)
                turn_ends = monotonic() + (monotonic() - paused) * LEARNING_SHARE
        self._name(self._refreshes + 1)

    def _name(self, refreshes: int) -> None:
        self._refreshes = refreshes
        self._heartbeat.model = self._own.name = self._version + (f"+{refreshes}" if refreshes else "")


def _load(folder: str | None) -> Model:
    model = Model.load(Path(folder)) if folder else Model()
    model.warm()
    return model


def _prepare(
    folder: Path | None, deltas: Sequence[bytes], changed: Sequence[Product]
) -> tuple[Model, list[Product]]:
    model = Model.load(folder) if folder else Model()
    if changed:
        model.upsert(changed)
    for delta in deltas:
        model.apply(Delta.from_bytes(delta))
    model.rank([VISIT])
    return model, read_products(folder) if folder else []


def rank_safely(model: Model, sessions: list[Session], late: bool) -> tuple[list[Ranking], bool]:
    """The rankings, and whether they are a fallback. No session may stop the scorer."""
    for blend in (True,) if late else (False, True):
        try:
            return model.rank(sessions, blend=blend), blend
        except Exception:
            log.exception("Ranking failed", extra={"blend": blend})
    if len(sessions) > 1:
        return [rank_safely(model, [session], late=True)[0][0] for session in sessions], True
    # Delivery fills an empty ranking with popular products.
    return [Ranking([], [], b"", b"", [], [model.product(sku) for _, _, sku in sessions[0].purchases])], True
