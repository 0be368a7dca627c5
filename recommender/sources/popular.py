"""The same products for everyone."""

import numpy as np

from recommender.scored import Scored
from recommender.sources.source import Source
from recommender.visits import Visits


class Popular(Source, frozen=True, kw_only=True):
    count: str = "views"

    def propose(self, visits: Visits) -> Scored:
        best = visits.index.overview.best(self.count, self.quota)
        return Scored(np.arange(len(visits) + 1) * len(best), best[None].repeat(len(visits), axis=0).ravel())
