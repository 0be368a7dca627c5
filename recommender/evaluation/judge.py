"""Makes the lists for batches of questions, as the scorer would, and keeps count of how they fare."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from recommender.catalog import Catalog
from recommender.evaluation.baselines import Baselines
from recommender.evaluation.metrics import MODEL, Scores
from recommender.evaluation.retrieval import Tracer
from recommender.evaluation.tasks import Question
from recommender.model import BATCH_SIZE, DEPTH, Model
from recommender.ranking.fusion import FUNNEL
from recommender.rules import deliver
from schemas.lists import LIST_LENGTH, Item, Ranking, Recommendations
from schemas.settings.rules import RuleSettings

BLEND = "blend"

Outlet = Callable[[Recommendations], Sequence[Item]]
"""Takes each list that is made, and returns the items to judge: the same, unless a pipeline served others."""


class Judge:
    """Its memory grows with the catalog and the number of days, never with the number of lists."""

    def __init__(
        self, model: Model, catalog: Catalog, rules: RuleSettings, rivals: Mapping[str, Model], outlet: Outlet
    ) -> None:
        self._model, self._catalog, self._rules, self._rivals = model, catalog, rules, rivals
        self._outlet = outlet
        self._groups = {sku: entry.group_id for sku, entry in catalog.entries.items() if entry.group_id}
        self._barred = {product for product, offer in catalog.offers.items() if offer is None}
        self._barred.update(map(catalog.product, rules.block))
        self.scores: dict[str, Scores] = defaultdict(Scores)
        self.tracer = Tracer(model, self._barred)
        self.triggers: Counter[str] = Counter()
        self.funnel = np.zeros(len(FUNNEL), np.int64)
        self.removed: Counter[str] = Counter()
        self.items = 0
        self.shown: set[str] = set()

    def answer(self, asked: Iterator[Question]) -> None:
        """Between calls, the model may learn."""
        baselines = Baselines(self._model, self._barred)
        while some := list(islice(asked, BATCH_SIZE)):
            self._answer(some, baselines)

    def _answer(self, asked: Sequence[Question], baselines: Baselines) -> None:
        sessions = [request.session for request, _ in asked]
        batch = self._model.score(sessions)
        self.funnel += batch.candidates.funnel.sum(axis=0)
        rankings = batch.rankings(DEPTH)
        others = {name: rival.rank(sessions) for name, rival in self._rivals.items()}
        others[BLEND] = batch.rankings(DEPTH if self._barred else LIST_LENGTH, blend=True)
        for at, (question, ranking) in enumerate(zip(asked, rankings, strict=True)):
            shown = self._show(question, ranking)
            if not question.cases:
                continue
            lists = [(name, self._allowed(theirs[at].products)) for name, theirs in others.items()]
            lists += baselines.lists(ranking)
            for case in question.cases:
                result = self.scores[MODEL].add(case, shown)
                self.tracer.add(case, batch.candidates, at, ranking, shown, bool(result.hit))
                for name, products in lists:
                    self.scores[name].add(case, products)

    def _show(self, question: Question, ranking: Ranking) -> list[str]:
        """Deliver a list, and return its products."""
        request = question.request
        variants = self._catalog.variants_in(request.session)
        items = deliver(ranking, self._catalog, self._rules, variants=variants, funnel=self.removed)
        time, name = request.session.timestamp, self._model.name
        made = Recommendations(
            request.session_id, time, request.revision, request.trigger, name, False, items
        )
        shown = [item.sku for item in self._outlet(made)]
        if self._groups:
            shown = list(map(self._groups.get, shown, shown))
        self.triggers[request.trigger] += 1
        self.items += len(items)
        self.shown.update(shown)
        return shown

    def _allowed(self, products: list[str]) -> list[str]:
        return [product for product in products if product not in self._barred] if self._barred else products
