"""Products that match the latest search: by its vector if that is usable, else by its words."""

import numpy as np

from recommender.kernels import Array
from recommender.scored import Scored, nothing, pack_all
from recommender.sources.source import Source
from recommender.sources.spread import spread
from recommender.sources.vector import nearest
from recommender.visits import Visits
from schemas.lists import NO_ANCHOR


class Search(Source, frozen=True, kw_only=True):
    reads: int = 600

    def propose(self, visits: Visits) -> Scored:
        if not any(visits.searches):
            return nothing(len(visits))
        shelf = visits.index.shelf
        by_vector = np.count_nonzero(visits.query_vectors, axis=1)
        queries = [np.empty(0, np.int64)] * len(visits)
        for at, search in enumerate(visits.searches):
            if search and not by_vector[at]:
                words, weights = shelf.words.query(search[2])
                queries[at] = pack_all(weights, words, NO_ANCHOR)
        found = spread(shelf.words.bags.holders, _joined(queries), self.quota)
        if not by_vector.any():
            return found
        anchors = np.full(len(visits), NO_ANCHOR)
        near = nearest(shelf.spaces["description"], visits.query_vectors, anchors, self.quota, self.reads)
        chosen = [near if has_vector else found for has_vector in by_vector]
        return _joined([items[offsets[at] : offsets[at + 1]] for at, (offsets, items) in enumerate(chosen)])


def _joined(parts: list[Array]) -> Scored:
    return Scored(np.cumsum([0, *map(len, parts)]), np.concatenate(parts))
