"""What other sessions went on to, from this session's products, their categories, its pages or its user."""

import numpy as np

from recommender.kernels import Array, kernel
from recommender.scored import Scored, anchor_of, id_of, nothing, pack, pack_all, score_of
from recommender.sources.source import Source
from recommender.sources.spread import UNSCALED, spread
from recommender.visits import Visits
from schemas.lists import NO_ANCHOR


class Graph(Source, frozen=True, kw_only=True):
    relation: str
    start: str = "interest"
    """`interest`, `latest`, `categories`, `pages` or `user`; or an earlier source, to go a hop further."""
    breadth: int = 20
    depth: int = 100
    shrink: float = 1.0
    rarity: float = 0.0
    """Scores are divided by a product's views to this power, which favours the specific over the popular."""

    def propose(self, visits: Visits) -> Scored:
        index = visits.index
        table = index.graphs[self.relation]
        if not table or not len((keys := self._keys(visits)).items):
            return nothing(len(visits))
        return spread(
            table,
            keys,
            self.quota,
            day=index.day,
            breadth=self.breadth,
            depth=self.depth,
            normalise=0.0 if self.start == "user" else 1.0 - self.rarity,
            shrink=self.shrink,
            scale=index.overview.rarity(self.rarity) if self.rarity else UNSCALED,
        )

    def _keys(self, visits: Visits) -> Scored:
        match self.start:
            case "interest":
                return visits.interest
            case "latest":
                return visits.latest
            case "categories":
                return Scored(
                    visits.interest.offsets, _categories(*visits.interest, visits.index.shelf.facts)
                )
            case "pages":
                return _pages(visits)
            case "user":
                return visits.users
        return visits.proposed[self.start]


def _pages(visits: Visits) -> Scored:
    """Each page weighs half of the one after it."""
    known, pages = visits.index.urls.ids, [session.pages for session in visits.sessions]
    if not any(pages):
        return nothing(len(visits))
    urls = np.array([known.get(page[2], 0) for each in pages for page in reversed(each)], np.int64)
    weights = np.array([0.5**age for each in pages for age in range(len(each))])
    return Scored(np.cumsum([0, *map(len, pages)]), pack_all(weights, urls, NO_ANCHOR))


@kernel
def _categories(offsets: Array, products: Array, facts: Array) -> Array:
    keys = np.empty(offsets[-1], np.int64)
    for at in range(len(keys)):
        keys[at] = pack(
            score_of(products[at]), facts[id_of(products[at])]["category"], anchor_of(products[at])
        )
    return keys
