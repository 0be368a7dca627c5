"""Every choice that makes a model what it is. A model is saved with its recipe."""

from dataclasses import dataclass
from typing import Literal

from recommender.index.relation import Relation
from recommender.sources import (
    AnySource,
    Arrivals,
    Graph,
    Neighbours,
    Popular,
    Recent,
    Search,
    SecondHop,
    Text,
    Vector,
)
from recommender.visits import Attention
from schemas.events import CART, PAGE, PURCHASE, VIEW


@dataclass(frozen=True, kw_only=True)
class Recipe:
    relations: tuple[Relation, ...]
    sources: tuple[AnySource, ...]
    attention: Attention
    candidates: int
    lead: int | None
    """How many of the session's own products lead its list. None leaves them to the ranker."""
    objective: Literal["lambdarank", "rank_xendcg", "published"]
    first_view_only: bool = False
    """Learn only what the first view leads to buying, instead of what follows every block."""
    metadata: bool = True
    trees: int = 200
    learning_rate: float = 0.05


DEFAULT = Recipe(
    relations=(
        Relation("next", block_power=1.5),
        Relation("previous", ahead=0, behind=10, block_power=1.5),
        Relation("lately", block_power=1.0, behind=2, half_life=7.0),
        Relation("together", ahead=30, behind=30, block_power=0.3, damping=0.5),
        Relation("cart", targets=(CART, PURCHASE), ahead=30, behind=5, damping=0.3),
        Relation("purchase", targets=(PURCHASE,), ahead=100, damping=0.3),
        Relation("category", key="category", block_power=1.0, half_life=21.0),
        Relation("page", key="url", origins=(PAGE,), ahead=3, block_power=1.5),
    ),
    sources=(
        Recent("recent", "seen", 20),
        Graph("next", "viewed_after", 40, relation="next"),
        Graph("previous", "viewed_with", 30, relation="previous"),
        Graph("lately", "viewed_after", 30, relation="lately"),
        Graph("together", "viewed_with", 50, relation="together", rarity=0.3),
        Graph("cart", "carted_after", 30, relation="cart"),
        Graph("purchase", "bought_after", 30, relation="purchase"),
        Graph("together_latest", "viewed_with", 30, relation="together", start="latest"),
        Graph("previous_latest", "viewed_with", 10, relation="previous", start="latest"),
        SecondHop("second_hop", "viewed_with", 50, after="together", relation="together"),
        Neighbours("neighbours", "similar_visits", 50),
        Graph("category", "popular_in_category", 40, relation="category", start="categories", breadth=4),
        Graph("page", "page", 30, relation="page", start="pages"),
        Text("text", "similar", 40),
        Vector("description", "similar", 40, space="description"),
        Vector("image", "looks_similar", 30, space="image"),
        Search("search", "search", 50, vote=3.0, places=3),
        Arrivals("arrivals", "similar", 5, vote=3.0, places=1),
        Popular("popular", "popular", 20, vote=0.5, count="onward_views"),
        Popular("wanted", "popular", 20, vote=0.5, count="onward_wishes"),
    ),
    attention=Attention(),
    candidates=128,
    lead=4,
    objective="lambdarank",
)

_EXACT = 2**24

PUBLISHED = Recipe(
    relations=tuple(
        Relation(name, origins=(VIEW,), targets=(kind,), max_gap=1800.0, gap_scale=600.0, support=3)
        for name, kind in (("next", VIEW), ("cart", CART), ("purchase", PURCHASE))
    ),
    sources=(
        Recent("recent", "seen", 20),
        Graph("next", "viewed_after", 50, relation="next", shrink=10.0),
        Graph("cart", "carted_after", 50, relation="cart", shrink=10.0),
        Graph("purchase", "bought_after", 50, relation="purchase", shrink=10.0),
        Vector("description", "similar", 40, space="description", reads=_EXACT),
        Vector("image", "looks_similar", 30, space="image", reads=_EXACT),
        Search("search", "search", 50, reads=_EXACT),
        Popular("popular", "popular", 10),
    ),
    attention=Attention(kinds=(VIEW,), age_scale=300.0, decay=1.0),
    candidates=300,
    lead=None,
    objective="published",
    first_view_only=True,
)
"""The method of RecSys-Coveo (github.com/ykutovaya/RecSys-Coveo)."""
