"""Sessions on their way through the engine: candidates, then features, scores and order."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from recommender.features import Features
from recommender.index.index import Index
from recommender.kernels import Array
from recommender.ranking.fusion import FUNNEL, fuse
from recommender.ranking.order import Order
from recommender.ranking.ranker import Ranker
from recommender.recipe import Recipe
from recommender.scored import unpack
from recommender.visits import Visits
from schemas.explanations import Candidate, Explanation
from schemas.lists import LIST_LENGTH, Ranking
from schemas.sessions import Session

MAIN_FEATURES = 5


class Batch:
    def __init__(
        self,
        sessions: Sequence[Session],
        index: Index,
        recipe: Recipe,
        features: Features,
        ranker: Ranker | None,
    ) -> None:
        self._features, self._ranker = features, ranker
        self.candidates = fuse(Visits(index, sessions, recipe.attention), recipe)

    @cached_property
    def features(self) -> Array:
        return self._features.of(self.candidates)

    def order(self, blend: bool = False) -> Order:
        if blend or self._ranker is None:
            return Order(self.candidates, self.candidates.rows["blend"].copy())
        return Order(self.candidates, self._ranker.predict(self.features, self.candidates))

    def rankings(self, depth: int, blend: bool = False) -> list[Ranking]:
        return self.order(blend).rankings(depth)

    def explanations(self, contributions: bool) -> list[Explanation]:
        """Contributions are slow to work out, so only the products of the list itself have them."""
        order, explanations = self.order(), []
        for session, ranking in enumerate(order.rankings(len(order.rows))):
            rows = order.rows[self.candidates.offsets[session] : self.candidates.offsets[session + 1]]
            ranks = self._ranks(session)
            main = self._main_features(rows[:LIST_LENGTH]) if contributions else []
            ids = self.candidates.rows["product"][rows].tolist()
            candidates = [
                Candidate(product, score, ranks.get(id, {}), main[at] if at < len(main) else {})
                for at, (product, score, id) in enumerate(
                    zip(ranking.products, ranking.scores, ids, strict=True)
                )
            ]
            funnel = dict(zip(FUNNEL, self.candidates.funnel[session].tolist(), strict=True))
            explanations.append(Explanation(candidates, funnel))
        return explanations

    def _ranks(self, session: int) -> dict[int, dict[str, int]]:
        ranks: dict[int, dict[str, int]] = {}
        for source in self.candidates.recipe.sources:
            offsets, items = self.candidates.visits.proposed[source.name]
            ids = unpack(items[offsets[session] : offsets[session + 1]][: source.quota])[0]
            for rank, id in enumerate(ids.tolist(), 1):
                ranks.setdefault(id, {})[source.name] = rank
        return ranks

    def _main_features(self, rows: Array) -> list[dict[str, float]]:
        if self._ranker is None or not len(rows):
            return []
        return [
            {self._features.names[at]: float(shares[at]) for at in np.argsort(-abs(shares))[:MAIN_FEATURES]}
            for shares in self._ranker.contributions(self.features[:, rows])
        ]
