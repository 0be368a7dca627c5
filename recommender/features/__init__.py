"""What the ranker knows of a candidate. NaN means missing, which is not zero. A SKU is never a feature."""

from collections.abc import Sequence

import numpy as np

from recommender.features import catalog, content, edges, history, proposals, visit
from recommender.kernels import Array
from recommender.ranking.fusion import Candidates
from recommender.sources.source import Source


class Features:
    def __init__(self, sources: Sequence[Source]) -> None:
        groups = [
            (proposals.names(sources), proposals.fill),
            *((group.NAMES, group.fill) for group in (edges, visit, catalog, history, content)),
        ]
        self.names = [name for names, _ in groups for name in names]
        self._groups = [(len(names), fill) for names, fill in groups]

    def of(self, candidates: Candidates) -> Array:
        """A float32 matrix with a row for each feature and a column for each candidate."""
        matrix = np.full((len(self.names), len(candidates.rows)), np.nan, np.float32)
        start = 0
        for count, fill in self._groups:
            fill(candidates, matrix[start : start + count])
            start += count
        return matrix
