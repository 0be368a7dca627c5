"""Products whose title, category and brand share words with the session's."""

from recommender.scored import Scored
from recommender.sources.source import Source
from recommender.sources.spread import spread
from recommender.visits import Visits

TELLING_WORDS = 10


def session_words(visits: Visits) -> Scored:
    """The weighted sum of the session's products' words, the most telling first."""
    if "words" not in visits.proposed:
        members = visits.index.shelf.words.bags.members
        visits.proposed["words"] = spread(members, visits.interest, TELLING_WORDS, breadth=8)
    return visits.proposed["words"]


class Text(Source, frozen=True):
    def propose(self, visits: Visits) -> Scored:
        holders = visits.index.shelf.words.bags.holders
        return spread(holders, session_words(visits), self.quota, breadth=TELLING_WORDS)
