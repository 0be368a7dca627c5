"""The session, and what it did with the candidate."""

from recommender.kernels import Array, kernel
from recommender.ranking.fusion import Candidates
from recommender.visits import SESSION_FEATURES
from schemas.lists import NO_ANCHOR

_OWN = ("own_views", "own_view_age", "own_cart", "own_cart_age")
NAMES = [*_OWN, *(f"session_{name}" for name in SESSION_FEATURES)]


def fill(candidates: Candidates, out: Array) -> None:
    visits = candidates.visits
    _fill(candidates.offsets, candidates.rows, visits.offsets, visits.seen, visits.facts, out)


@kernel
def _fill(offsets: Array, rows: Array, seen_offsets: Array, seen: Array, facts: Array, out: Array) -> None:
    for session in range(len(offsets) - 1):
        for fact in range(facts.shape[1]):
            out[len(_OWN) + fact, offsets[session] : offsets[session + 1]] = facts[session, fact]
        for at in range(offsets[session], offsets[session + 1]):
            if rows[at]["position"] != NO_ANCHOR:
                own = seen[seen_offsets[session] + rows[at]["position"]]
                out[0, at], out[1, at], out[2, at], out[3, at] = (
                    own["views"],
                    own["view_age"],
                    own["cart"],
                    own["cart_age"],
                )
