"""The models that a scorer serves, under the live catalog."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from recommender.catalog import Catalog
from recommender.folder import read_products
from recommender.model import Model
from schemas.delivery import RankedList
from schemas.explanations import Explanation
from schemas.lists import Ranking
from schemas.products import Product
from schemas.sessions import Request, Session
from streams.catalog import LiveCatalog
from streams.context import Context

log = logging.getLogger(__name__)


class Models:
    """The shop's own model, and those of an experiment's arms."""

    def __init__(self, context: Context) -> None:
        self._settings = settings = context.settings
        self._own = _load(settings.model)
        self._arms = {label: _load(arm.model) for label, arm in settings.labelled_arms.items() if arm.model}
        self._live = LiveCatalog(
            settings, read_products(Path(settings.model)) if settings.model else (), self._upsert
        )
        context.heartbeat.model = self._own.name

    @classmethod
    async def load(cls, context: Context) -> Self:
        models = await asyncio.to_thread(cls, context)
        await models._live.start()
        return models

    @property
    def catalog(self) -> Catalog:
        return self._live.catalog

    async def follow(self) -> None:
        await self._live.follow()

    def rank(self, requests: Sequence[Request], late_before: float = 0) -> list[RankedList]:
        """A list for each request, in order. Those that arrived before `late_before` get the cheap blend."""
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
                )
        return [lists[at] for at in range(len(requests))]

    def explain(self, session_id: str, session: Session) -> Explanation:
        return self._model(self._settings.arm_of(session_id)).explain([session])[0]

    def _model(self, arm: str | None) -> Model:
        return self._arms.get(arm or "", self._own)

    def _upsert(self, products: Sequence[Product]) -> None:
        for model in (self._own, *self._arms.values()):
            model.upsert(products)


def _load(folder: str | None) -> Model:
    model = Model.load(Path(folder)) if folder else Model.empty()
    model.warm()
    return model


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
