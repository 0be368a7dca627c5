"""Spreads exposure with a small term that favours the products recommended least."""

from collections import Counter
from collections.abc import Iterable
from math import e, log
from operator import itemgetter

from schemas.lists import Ranking


class Exposure:
    """How often each product has been recommended."""

    def __init__(self) -> None:
        self._times: Counter[str] = Counter()

    def record(self, products: Iterable[str]) -> None:
        self._times.update(products)

    def spread(self, ranking: Ranking, weight: float) -> Ranking:
        """Add weight / ln(e + times recommended) to the scores, taking their range as 1, and sort again."""
        if not ranking.products:
            return ranking
        scale, times = weight * (ranking.scores[0] - ranking.scores[-1]), self._times.get
        raised = [
            score + scale / log(e + times(product, 0))
            for product, score in zip(ranking.products, ranking.scores, strict=True)
        ]
        rows = zip(ranking.products, raised, ranking.causes, ranking.anchors, strict=True)
        products, scores, causes, anchors = zip(*sorted(rows, key=itemgetter(1), reverse=True), strict=True)
        return Ranking(
            list(products), list(scores), bytes(causes), bytes(anchors), ranking.seen, ranking.bought
        )
