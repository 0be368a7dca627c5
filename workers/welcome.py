"""Makes a returning shopper's list. It is made anew whenever it is asked for, and never stored."""

import asyncio
from functools import cache
from pathlib import Path

from recommender.folder import read_extra, read_manifest
from recommender.returning.classifier import FILE, Classifier, read_classifier
from recommender.returning.ranking import probabilities, welcome_ranking
from recommender.rules import present
from schemas.delivery import ListOptions, RankedList
from schemas.names import Names
from schemas.settings import Settings
from streams.capacity import Supply
from streams.catalog import LiveCatalog
from streams.clients import AnyRedis, now_ms
from streams.history import Histories
from streams.pins import UserPins
from streams.store import SessionStore

REVISION = 1
"""Below that of any list that an event causes, so a welcome list can never follow one."""


class Welcome:
    def __init__(self, settings: Settings, names: Names, redis: AnyRedis, live: LiveCatalog) -> None:
        self.pins = UserPins(settings, names)
        self._settings, self._live = settings, live
        self._histories = Histories(redis, names)
        self._sessions = SessionStore(redis, names)
        self._supply = Supply(redis, settings)
        self._rules = cache(settings.under)
        self._model: tuple[str, Classifier | None] = ("empty", None)

    def load(self, folder: Path) -> None:
        """Take up a model's classifier. It blocks, and may run in a thread."""
        classifier = read_classifier(read_extra(folder, FILE))
        if classifier:
            classifier.booster  # noqa: B018  Parsed now, so that no shopper waits for it.
        self._model = (read_manifest(folder).name, classifier)

    async def list_for(self, session_id: str, user_id: str, options: ListOptions) -> RankedList | None:
        """None once the session has a view, or if there is nothing of the user's own to show."""
        session, marks = await asyncio.gather(
            self._sessions.session(session_id), self._histories.read(user_id)
        )
        if session and session.first_view is not None:
            return None
        settings, catalog, now = self._settings, self._live.catalog, now_ms()
        (model, classifier), pins = self._model, self.pins.of(user_id)
        likely = probabilities(marks, now, catalog.product, classifier, settings.time_zone)
        ranking = welcome_ranking(likely, settings.welcome_threshold, [catalog.product(sku) for sku in pins])
        if not ranking.products:
            return None
        ranked = RankedList(
            session_id, now, REVISION, "welcome", model, False, ranking, settings.arm_of(session_id)
        )
        skus = (*(sku for _, sku in marks), *pins)
        ranked.variants = {catalog.product(sku): sku for sku in skus if sku in catalog.entries}
        if catalog.scarce:
            await self._supply.allocate([ranked], [user_id], catalog)
        shown = present(ranked, catalog, self._rules(ranked.arm), options).items
        return ranked if {catalog.product(item.sku) for item in shown} & {*ranking.products} else None
