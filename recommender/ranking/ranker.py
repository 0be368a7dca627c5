"""Scores candidates by a mix of two chances: of being looked at next, and of being carted or bought.

Views are plentiful and say where a visitor goes; wishes are rare and say what sells. One model fitted on
both learns only the views, so each has its own.
"""

import numpy as np

from recommender.kernels import Array, kernel
from recommender.ranking.fusion import Candidates
from recommender.ranking.trees import Trees
from schemas.lists import NO_ANCHOR

SEPARATOR = "\n=====\n"
WISH_SHARE, FIRST_WISH_SHARE = 0.25, 0.65
"""The first list may be the only one that a visitor sees, so it leans more towards what sells."""


class Ranker:
    def __init__(self, text: str) -> None:
        self.text = text
        """Each head's LightGBM text. A ranker with one head scores by it alone."""
        self.heads = [Trees(part) for part in text.split(SEPARATOR)]

    def predict(self, features: Array, candidates: Candidates) -> Array:
        scores = [head.predict(features) for head in self.heads]
        if len(scores) == 1:
            return scores[0]
        return mix(candidates.offsets, candidates.rows, candidates.visits.first_views, *scores)

    def contributions(self, features: Array, first_view: bool) -> Array:
        """For each candidate, what each feature added to the heads' scores, in the shares of their mix."""
        share = FIRST_WISH_SHARE if first_view else WISH_SHARE
        parts = [head.contributions(features) for head in self.heads]
        return (1 - share) * parts[0] + share * parts[-1]


@kernel
def mix(offsets: Array, rows: Array, first_views: Array, next: Array, wish: Array) -> Array:
    """The log of the mixed softmaxes. The session's own products and the others each sum to 1."""
    scores, chances = np.empty(len(rows), np.float32), np.empty((len(rows), 2), np.float32)
    for session in range(len(first_views)):
        totals = np.full((2, 2), 1e-30)
        for at in range(offsets[session], offsets[session + 1]):
            own = int(rows[at]["position"] != NO_ANCHOR)
            chances[at, 0], chances[at, 1] = (
                np.exp(min(next[at], np.float32(80))),
                np.exp(min(wish[at], np.float32(80))),
            )
            totals[own, 0] += chances[at, 0]
            totals[own, 1] += chances[at, 1]
        share = FIRST_WISH_SHARE if first_views[session] else WISH_SHARE
        for at in range(offsets[session], offsets[session + 1]):
            own = int(rows[at]["position"] != NO_ANCHOR)
            mixed = (1 - share) * chances[at, 0] / totals[own, 0] + share * chances[at, 1] / totals[own, 1]
            scores[at] = np.log(np.float32(mixed + 1e-30))
    return scores
