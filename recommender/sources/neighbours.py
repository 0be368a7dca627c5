"""Session kNN: the products of the sessions that are most like this one."""

import numpy as np

from recommender.index.popularity import COLUMN
from recommender.kernels import Array, kernel
from recommender.scored import Scored, anchor_of, id_of, pack, score_of
from recommender.sources.source import Source
from recommender.sources.spread import spread
from recommender.visits import Visits

_VIEWS = COLUMN["views"]


class Neighbours(Source, frozen=True, kw_only=True):
    """Likeness is the cosine, with rare products and recent sessions counting more."""

    neighbours: int = 100
    """Weaker likenesses are noise, and are cut."""
    breadth: int = 8
    focus: float = 0.5
    """0 heeds all of the session's products alike, and 1 by their share of its interest."""
    sharpen: float = 1.5

    def propose(self, visits: Visits) -> Scored:
        index, bags = visits.index, visits.index.baskets.bags
        counts, total = index.popularity.counts, index.overview.totals[_VIEWS]
        keys = Scored(visits.interest.offsets, _by_rarity(*visits.interest, counts, total, self.focus))
        nearest = spread(bags.holders, keys, self.neighbours, day=index.day, breadth=self.breadth)
        return spread(
            bags.members,
            nearest,
            self.quota,
            day=index.day,
            breadth=self.neighbours,
            sharpen=self.sharpen,
            normalise=0.5,
        )


@kernel
def _by_rarity(offsets: Array, products: Array, counts: Array, total: float, focus: float) -> Array:
    keys = np.empty(offsets[-1], np.int64)
    for at in range(len(keys)):
        product = products[at]
        rarity = np.log1p(total / (counts[id_of(product), _VIEWS] + 1)) / np.log1p(total)
        keys[at] = pack(score_of(product) ** focus * rarity, id_of(product), anchor_of(product))
    return keys
