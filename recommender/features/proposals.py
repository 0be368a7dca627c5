"""What each source thought of a candidate. A score is given also outside the quota; a rank only within it."""

from collections.abc import Sequence

import numpy as np

from recommender.kernels import Array, kernel
from recommender.ranking.fusion import Candidates
from recommender.scored import id_of, score_of
from recommender.sources.source import Source
from recommender.sources.spread import scratch

_EACH = ("score", "share", "rank")
_ALL = ("blend", "blend_rank", "filler")


def names(sources: Sequence[Source]) -> list[str]:
    return [*_ALL, *(f"{source.name}_{name}" for source in sources for name in _EACH)]


def fill(candidates: Candidates, out: Array) -> None:
    quotas = candidates.recipe.terms["quota"]
    _fill(candidates.offsets, candidates.rows, *candidates.proposals, quotas, scratch.slots, out)


@kernel
def _fill(
    offsets: Array, rows: Array, bounds: Array, items: Array, quotas: Array, slots: Array, out: Array
) -> None:
    for session in range(len(offsets) - 1):
        start, end = offsets[session], offsets[session + 1]
        unseen = 0
        for at in range(start, end):
            slots[rows[at]["product"]] = at - start + 1
            unseen += rows[at]["blend"] < 1
            out[0, at], out[1, at], out[2, at] = rows[at]["blend"], unseen, rows[at]["sources"] == 0
        places = np.empty(end - start + 1, np.int32)
        for source in range(len(quotas)):
            first, last = bounds[source, session], bounds[source, session + 1]
            if first == last:
                continue
            places[:], quota = -1, quotas[source]
            for at in range(first, last):
                places[np.uint32(slots[id_of(items[np.uint64(at)])])] = at - first
            column, best = len(_ALL) + len(_EACH) * source, max(score_of(items[first]), np.float32(1e-30))
            scores, shares, ranks = (
                out[column, start:end],
                out[column + 1, start:end],
                out[column + 2, start:end],
            )
            for at in range(end - start):
                place = places[at + 1]
                score = score_of(items[np.uint64(first + max(place, 0))])
                scores[at] = score if place >= 0 else np.float32(np.nan)
                shares[at] = scores[at] / best
                ranks[at] = np.float32(1) / np.float32(2 + place) if 0 <= place < quota else np.float32(0)
        for at in range(start, end):
            slots[rows[at]["product"]] = 0
