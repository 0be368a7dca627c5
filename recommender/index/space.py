"""Vectors that a shop supplies, clustered so that a search reads only the nearest few hundred."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from recommender.index.parts import Part, grown
from recommender.index.table import Table, edges_of
from recommender.kernels import Array

MAX_CLUSTER = 20_000


class Space(Part):
    """Unit vectors of one length. A vector of zeros, or of another length, counts as missing."""

    def __init__(self) -> None:
        self.vectors = np.zeros((0, 0), np.float32)
        self.cluster = np.zeros(0, np.int32)
        """For each product, from 1; 0 if it has no vector."""
        self.centres = np.zeros((0, 0), np.float32)
        self.members = Table(MAX_CLUSTER)

    def __bool__(self) -> bool:
        return len(self.centres) > 0

    def grow(self, products: int) -> None:
        self.vectors, self.cluster = grown(self.vectors, products), grown(self.cluster, products)

    def put(self, ids: Array, vectors: Sequence[Sequence[float] | None]) -> None:
        """A product that comes without a vector keeps the one that it has."""
        ids = ids[np.array([vector is not None for vector in vectors], np.bool_)]
        vectors = [vector for vector in vectors if vector is not None]
        if not self:
            lengths = Counter(len(vector) for vector in vectors if vector and any(vector))
            if not lengths:
                return
            self.vectors = np.zeros((len(self.vectors), lengths.most_common(1)[0][0]), np.float32)
        self.vectors[ids] = self.units(vectors)
        had = ids[self.cluster[ids] > 0]
        self.members.add(edges_of(self.cluster[had] - 1, had, -1.0, -1))
        self.cluster[ids] = 0
        ids = ids[self.vectors[ids].any(axis=1)]
        if self.members.heads["size"].sum() + len(ids) > len(self.centres) ** 2:  # The clusters are outgrown.
            ids = np.flatnonzero(self.vectors.any(axis=1))
            self.centres, self.members = _centres(self.vectors[ids]), Table(MAX_CLUSTER)
        if len(ids):
            self.cluster[ids] = _nearest(self.vectors[ids], self.centres) + 1
            self.members.add(edges_of(self.cluster[ids] - 1, ids, 1.0))

    def units(self, vectors: Sequence[Sequence[float] | None]) -> Array:
        units = np.zeros((len(vectors), self.vectors.shape[1]), np.float32)
        for row, vector in enumerate(vectors):
            if vector and len(vector) == units.shape[1]:
                units[row] = vector
        return _normalised(units)


def _normalised(vectors: Array) -> Array:
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None].clip(1e-20)
    return vectors


def _nearest(vectors: Array, centres: Array) -> Array:
    chunks = np.array_split(vectors, len(vectors) // 4096 + 1)
    return np.concatenate([(chunk @ centres.T).argmax(axis=1) for chunk in chunks])


def _centres(vectors: Array) -> Array:
    """A few rounds of spherical k-means on a sample."""
    count = min(len(vectors), max(16, int(2 * len(vectors) ** 0.5)))
    sample = vectors[np.random.default_rng(0).permutation(len(vectors))[: 40 * count]]
    centres = sample[:count].copy()
    for _ in range(6):
        np.add.at(centres, _nearest(sample, centres), sample)
        centres = _normalised(centres)
    return centres
