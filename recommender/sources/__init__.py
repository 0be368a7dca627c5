"""Where candidates come from. A new kind of source is one file here, and one name in `AnySource`."""

from recommender.sources.arrivals import Arrivals
from recommender.sources.beside import Beside
from recommender.sources.graph import Graph
from recommender.sources.neighbours import Neighbours
from recommender.sources.popular import Popular
from recommender.sources.recent import Recent
from recommender.sources.search import Search
from recommender.sources.text import Text
from recommender.sources.vector import Vector

__all__ = [
    "AnySource",
    "Arrivals",
    "Beside",
    "Graph",
    "Neighbours",
    "Popular",
    "Recent",
    "Search",
    "Text",
    "Vector",
]

AnySource = Arrivals | Beside | Graph | Neighbours | Popular | Recent | Search | Text | Vector
