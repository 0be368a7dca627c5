"""Ranks what one user may want again."""

from collections.abc import Callable, Sequence

import numpy as np

from recommender.returning.classifier import Classifier
from recommender.returning.features import SHARE, describe
from recommender.returning.history import VISIT, History
from schemas.lists import CAUSES, NO_ANCHOR, Ranking

_PINNED, _BOUGHT = CAUSES.index("pinned"), CAUSES.index("bought_before")


def probabilities(
    marks: Sequence[tuple[int, str]],
    now: int,
    product: Callable[[str], str],
    classifier: Classifier | None,
    zone: str,
) -> dict[str, float]:
    """For each candidate. `marks` are times and SKUs, oldest first; a session's start has an empty SKU."""
    numbers: dict[str, int] = {}
    history = History(
        np.array([time for time, _ in marks], np.int64),
        np.array(
            [numbers.setdefault(product(sku), len(numbers)) if sku else VISIT for _, sku in marks], np.int64
        ),
    )
    candidates, names = describe(history, now, classifier.time_zone if classifier else zone), list(numbers)
    products = [names[number] for number in candidates.products]
    if not products:
        return {}
    found = classifier.predict(candidates.matrix(), products) if classifier else candidates.features[SHARE]
    return dict(zip(products, found.tolist(), strict=True))


def welcome_ranking(likely: dict[str, float], threshold: float, pins: Sequence[str]) -> Ranking:
    """The pins, then the products above the threshold. A score is a probability, and a pin's is 1."""
    passed = sorted((-round(chance, 6), name) for name, chance in likely.items() if chance > threshold)
    products = [*pins, *(name for _, name in passed)]
    scores = [1.0] * len(pins) + [-score for score, _ in passed]
    causes = bytes([_PINNED] * len(pins) + [_BOUGHT] * len(passed))
    return Ranking(products, scores, causes, bytes([NO_ANCHOR] * len(products)), [], [])
