"""Products whose title, category and brand share words with the session's."""

import numpy as np

from recommender.kernels import Array, kernel
from recommender.scored import Scored, id_of, sort_best
from recommender.sources.source import Source
from recommender.sources.spread import spread
from recommender.visits import Visits

TELLING_WORDS = 10


def session_words(visits: Visits) -> Scored:
    """The weighted sum of the session's products' words, the most telling first."""
    if "words" not in visits.proposed:
        members = visits.index.shelf.words.bags.members
        visits.proposed["words"] = spread(members, visits.interest, TELLING_WORDS, breadth=8)
    return visits.proposed["words"]


class Text(Source, frozen=True):
    def propose(self, visits: Visits) -> Scored:
        shelf = visits.index.shelf
        alike = spread(shelf.words.bags.holders, session_words(visits), self.quota, breadth=TELLING_WORDS)
        if space := shelf.spaces["description"]:
            return Scored(*_without_vectors(*alike, *visits.interest, space.cluster, self.quota))
        return alike


@kernel
def _without_vectors(
    offsets: Array, items: Array, interest_offsets: Array, interest: Array, cluster: Array, best: int
) -> tuple[Array, Array]:
    """Where the shop gave vectors for both a product and the session, those say how alike they are."""
    kept, bounds = np.empty(len(items), np.int64), np.zeros(len(offsets), np.int64)
    for session in range(len(offsets) - 1):
        has_vector, end = False, bounds[session]
        for product in interest[interest_offsets[session] : interest_offsets[session + 1]]:
            has_vector |= cluster[id_of(product)] > 0
        for item in items[offsets[session] : offsets[session + 1]]:
            kept[end] = item
            end += not (has_vector and cluster[id_of(item)])
        bounds[session + 1] = end
        sort_best(kept[bounds[session] : end], best)
    return bounds, kept[: bounds[-1]]
