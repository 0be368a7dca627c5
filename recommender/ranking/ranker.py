"""Scores candidates by a mix of two chances: of being looked at next, and of being carted or bought.

Views are plentiful and say where a visitor goes; wishes are rare and say what sells. One model fitted on
both learns only the views, and one fitted on wishes alone learns little. So the first head learns the views,
and the second only how wishes differ from them.
"""

import numpy as np

from recommender.kernels import Array, kernel
from recommender.ranking.fusion import Candidates
from recommender.ranking.trees import Trees
from recommender.scored import id_of, pack, sort_best
from schemas.lists import LIST_LENGTH, NO_ANCHOR

SEPARATOR = "\n=====\n"
WISH_SHARE = 0.25


class Ranker:
    def __init__(self, text: str) -> None:
        self.text = text
        """Each head's LightGBM text. A ranker with one head scores by it alone."""
        self.heads = [Trees(part) for part in text.split(SEPARATOR)]

    def predict(self, features: Array, candidates: Candidates) -> Array:
        next, *others = (head.predict(features) for head in self.heads)
        if not others:
            return next
        return mix(candidates.offsets, candidates.rows, candidates.visits.first_views, next, next + others[0])

    def contributions(self, features: Array) -> Array:
        """For each candidate, what each feature added to the heads' scores, in the shares of their mix."""
        next, *others = (head.contributions(features) for head in self.heads)
        return next + WISH_SHARE * others[0] if others else next


@kernel
def mix(offsets: Array, rows: Array, first_views: Array, next: Array, wish: Array) -> Array:
    """The log of the mixed chances."""
    scores = np.empty(len(rows), np.float32)
    for session in range(len(first_views)):
        start, end = offsets[session], offsets[session + 1]
        new = start  # The session's own products come first, and compete only with each other.
        while new < end and rows[new]["position"] != NO_ANCHOR:
            new += 1
        for first, last in ((start, new), (new, end)):
            views, wishes = _softmax(next[first:last]), _softmax(wish[first:last])
            for at in range(last - first):
                chance = (1 - WISH_SHARE) * views[at] + WISH_SHARE * wishes[at]
                scores[first + at] = np.log(np.float32(chance + 1e-30))
        if first_views[session]:  # It may be the only list that a visitor sees, so it holds what sells.
            _shortlist(scores[new:end], wish[new:end], LIST_LENGTH - 1)
    return scores


@kernel
def _softmax(scores: Array) -> Array:
    chances, total = np.empty(len(scores), np.float32), np.float32(1e-30)
    for at, score in enumerate(scores):
        chances[at] = np.exp(min(score, np.float32(80)))
        total += chances[at]
    chances /= total
    return chances


@kernel
def _shortlist(scores: Array, wish: Array, places: int) -> None:
    """Lower the scores of those who get no place, until they are below all who do."""
    items = np.empty(len(scores), np.int64)
    for at in range(len(scores)):
        items[at] = pack(wish[at], at, 0)
    sort_best(items, places)
    worst_in, best_out = np.inf, -np.inf
    for item in items[:places]:
        worst_in = min(worst_in, scores[id_of(item)])
    for item in items[places:]:
        best_out = max(best_out, scores[id_of(item)])
    for item in items[places:]:
        scores[id_of(item)] -= max(best_out - worst_in + 1e-3, 0)
