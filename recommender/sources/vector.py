"""Products whose supplied vectors point the way of the session's."""

from typing import Any

import numpy as np

from recommender.index.space import Space
from recommender.kernels import Array, kernel, prefetch
from recommender.scored import Scored, anchor_of, id_of, nothing, pack, score_of, sort_best
from recommender.sources.source import Source
from recommender.visits import Visits
from schemas.lists import NO_ANCHOR

_CLUSTERS_FIRST = 24


class Vector(Source, frozen=True, kw_only=True):
    space: str
    reads: int = 300
    """Clusters are read, nearest first, until this many products have been compared."""

    def propose(self, visits: Visits) -> Scored:
        space = visits.index.shelf.spaces[self.space]
        if not space:
            return nothing(len(visits))
        wanted, anchors = direction(*visits.interest, space.vectors, True)
        return nearest(space, wanted, anchors, self.quota, self.reads)


def nearest(space: Space, wanted: Array, anchors: Array, best: int, reads: int) -> Scored:
    """The products nearest to each unit vector, by their exact cosine. A zero vector finds none."""
    members = space.members
    return Scored(
        *_nearest(space.vectors, space.centres, members.heads, members.entries, wanted, anchors, best, reads)
    )


@kernel
def dot(vectors: Array, row: Any, others: Array, other: Any) -> Any:
    total = np.float32(0)
    for axis in range(vectors.shape[1]):
        total += vectors[row, axis] * others[other, axis]
    return total


@kernel
def direction(offsets: Array, products: Array, vectors: Array, unit: bool) -> tuple[Array, Array]:
    """The weighted mean of each session's vectors, and the anchor of the heaviest product that has one."""
    means = np.zeros((len(offsets) - 1, vectors.shape[1]), np.float32)
    anchors = np.full(len(means), NO_ANCHOR, np.int64)
    for session in range(len(means)):
        total = 0.0
        for product in products[offsets[session] : offsets[session + 1]]:
            id = id_of(product)
            if dot(vectors, id, vectors, id) > 0:
                if not total:
                    anchors[session] = anchor_of(product)
                total += score_of(product)
                for axis in range(vectors.shape[1]):
                    means[session, axis] += score_of(product) * vectors[id, axis]
        length = np.sqrt(dot(means, session, means, session)) if unit else total
        for axis in range(vectors.shape[1]):
            means[session, axis] /= max(length, 1e-20)
    return means, anchors


@kernel
def _nearest(
    vectors: Array,
    centres: Array,
    heads: Array,
    entries: Array,
    wanted: Array,
    anchors: Array,
    best: int,
    reads: int,
) -> tuple[Array, Array]:
    largest = 0
    for head in heads:
        largest = max(largest, head["size"])
    offsets = np.zeros(len(wanted) + 1, np.int64)
    items = np.empty(len(wanted) * min(reads + largest, len(vectors)), np.int64)
    clusters = np.empty(min(len(centres), len(heads)), np.int64)
    for session in range(len(wanted)):
        start = end = offsets[session]
        if dot(wanted, session, wanted, session) > 0:
            for cluster in range(len(clusters)):
                clusters[cluster] = pack(dot(centres, cluster, wanted, session), cluster, 0)
            for visited in range(len(clusters)):
                if end - start >= reads:
                    break
                if visited % _CLUSTERS_FIRST == 0:
                    sort_best(clusters[visited:], _CLUSTERS_FIRST)
                head = heads[id_of(clusters[visited])]
                for place in range(head["start"], head["start"] + head["size"]):
                    items[end] = entries[place]["column"]
                    prefetch(vectors, items[end], 1)
                    end += 1
            for at in range(start, end):
                items[at] = pack(dot(vectors, items[at], wanted, session), items[at], anchors[session])
            sort_best(items[start:end], best)
        offsets[session + 1] = end
    return offsets, items[: offsets[-1]]
