"""The session's own products, whether the model knows them or not."""

import numpy as np

from recommender.kernels import Array, kernel
from recommender.scored import Scored, pack
from recommender.sources.source import Source
from recommender.visits import Visits


class Recent(Source, frozen=True):
    def propose(self, visits: Visits) -> Scored:
        return Scored(visits.offsets, _by_recency(visits.offsets, visits.seen))


@kernel
def _by_recency(offsets: Array, seen: Array) -> Array:
    items = np.empty(len(seen), np.int64)
    for session in range(len(offsets) - 1):
        for position in range(offsets[session + 1] - offsets[session]):
            at = offsets[session] + position
            items[at] = pack(1 / (1 + position), seen[at]["product"], position)
    return items
