"""New products that are like the session's. No one has seen them, so no graph leads to them yet."""

from recommender.scored import Scored, nothing
from recommender.sources.source import Source
from recommender.sources.spread import at_least, spread
from recommender.sources.text import TELLING_WORDS, session_words
from recommender.visits import Visits


class Arrivals(Source, frozen=True, kw_only=True):
    likeness: float = 0.1
    """The least cosine. It halves every two days after a product's arrival, which ends its head start."""

    def propose(self, visits: Visits) -> Scored:
        index = visits.index
        if not index.shelf.arrivals:
            return nothing(len(visits))
        alike = spread(
            index.shelf.arrivals, session_words(visits), self.quota, day=index.day, breadth=2 * TELLING_WORDS
        )
        return Scored(*at_least(*alike, self.likeness))
