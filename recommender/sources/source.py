from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from recommender.kernels import Array
from recommender.scored import Scored
from recommender.visits import Visits
from schemas.lists import CAUSES, Cause

TERMS = np.dtype([("quota", "<i8"), ("vote", "<f4"), ("places", "<i8"), ("cause", "<i8")])


class Source(Struct, frozen=True, tag=True):
    name: str
    cause: Cause
    quota: int
    """How many products it may propose."""
    vote: float = 1.0
    """Its weight in the blend."""
    places: int = 0
    """How many of its best are in the list whatever the ranker says, as it may never have seen their like."""

    def propose(self, visits: Visits) -> Scored:
        """Distinct products for each session: the best `quota` first and in order, then any others scored."""
        raise NotImplementedError


def terms_of(sources: Sequence[Source]) -> Array:
    """What kernels need to know of each."""
    return np.array(
        [(each.quota, each.vote, each.places, CAUSES.index(each.cause)) for each in sources], TERMS
    )
