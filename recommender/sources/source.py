from msgspec import Struct

from recommender.scored import Scored
from recommender.visits import Visits
from schemas.lists import Cause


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
