"""The simple methods that a model must beat."""

from collections.abc import Container, Iterator

from recommender.model import Model
from schemas.lists import LIST_LENGTH, Ranking

POPULAR, RECENT = "popular", "recent, then popular"
SPARE = 200
"""Popular products beyond a list's length, to stand in for those that are bought or barred."""


class Baselines:
    """Like the model, they show nothing bought, blocked or unavailable."""

    def __init__(self, model: Model, barred: Container[str]) -> None:
        self._barred = barred
        self._popular = [product for product in model.popular(LIST_LENGTH + SPARE) if product not in barred]

    def lists(self, ranking: Ranking) -> Iterator[tuple[str, list[str]]]:
        """Each method's list for the session behind a ranking."""
        popular, bought = self._popular, ranking.bought
        if bought:
            popular = [product for product in popular if product not in bought]
        popular = popular[:LIST_LENGTH]
        recent = [
            product for product in ranking.seen if product not in bought and product not in self._barred
        ]
        yield RECENT, recent + [product for product in popular if product not in recent]
        yield POPULAR, popular
