"""Every choice that makes a model what it is. A model is saved with its recipe."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from msgspec import Struct

from recommender.index.relation import Relation
from recommender.kernels import Array
from recommender.sources import (
    AnySource,
    Arrivals,
    Beside,
    Graph,
    Neighbours,
    Popular,
    Recent,
    Search,
    Text,
    Vector,
)
from recommender.sources.source import terms_of
from recommender.visits import Attention
from schemas.events import CART, PAGE, PURCHASE, VIEW

MAX_SOURCES = 32
"""A candidate has a bit for each."""


class Gains(Struct, frozen=True):
    """What a candidate is worth for each thing that the session later did with it."""

    soon: float = 0.0
    next: float = 0.0
    carted: float = 0.0
    bought: float = 0.0


class Head(Struct, frozen=True):
    """One LightGBM model of a ranker."""

    name: str
    gains: Gains
    trees: int
    leaves: int
    l2: float
    rate: float = 0.12
    randomised: bool = True
    """Random thresholds and subsets of the features, which hold up better on little data."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    relations: tuple[Relation, ...]
    sources: tuple[AnySource, ...]
    attention: Attention
    candidates: int
    lead: int | None
    """How many of the session's own products lead its list. None leaves them to the ranker."""
    objective: Literal["softmax", "lambdarank", "published"]
    heads: tuple[Head, ...]
    first_view_only: bool = False
    """Learn from first views alone, with all of their candidates."""
    metadata: bool = True

    def __post_init__(self) -> None:
        if len(self.sources) > MAX_SOURCES or len(self.heads) > 2:
            raise ValueError(f"a recipe has at most {MAX_SOURCES} sources and 2 heads")

    @cached_property
    def terms(self) -> Array:
        return terms_of(self.sources)


def _hop(name: str, quota: int, start: str, relation: str = "together", **others: Any) -> Graph:
    """A further step from an earlier source's best finds."""
    return Graph(
        name, "similar_visits", quota, relation=relation, start=start, depth=20, shrink=3.0, **others
    )


DEFAULT = Recipe(
    relations=(
        Relation("next", block_power=1.5),
        Relation("previous", ahead=0, behind=10, block_power=1.5),
        Relation("lately", block_power=1.0, behind=2, half_life=7.0),
        Relation("together", ahead=30, behind=30, block_power=0.6, damping=0.5),
        Relation("cart", targets=(CART, PURCHASE), ahead=30, behind=5, damping=0.3),
        Relation("purchase", targets=(PURCHASE,), ahead=100, damping=0.3),
        Relation("category", key="category", block_power=1.0, half_life=21.0),
        Relation(
            "category_cart", key="category", targets=(CART, PURCHASE), ahead=100, damping=0.3, half_life=30.0
        ),
        Relation("page", key="url", origins=(PAGE,), ahead=3, block_power=1.5),
        Relation("user_views", key="user", targets=(VIEW,), half_life=14.0, width=30),
        Relation("user_carts", key="user", targets=(CART,), half_life=14.0, width=30),
        Relation("user_purchases", key="user", targets=(PURCHASE,), half_life=14.0, width=30),
    ),
    sources=(
        Recent("recent", "seen", 20),
        Graph("next", "viewed_after", 40, relation="next", breadth=10),
        Graph("lately", "viewed_after", 30, relation="lately", breadth=10),
        Graph("cart", "carted_after", 30, relation="cart", breadth=10),
        Graph("purchase", "bought_after", 30, relation="purchase", breadth=10),
        Graph("together", "viewed_with", 50, relation="together", shrink=3.0, rarity=0.15),
        Graph("together_latest", "viewed_with", 30, relation="together", start="latest"),
        Graph("previous", "viewed_with", 20, relation="previous", breadth=4),
        _hop("second_hop", 50, "together", rarity=0.15),
        _hop("third_hop", 60, "second_hop", breadth=40, rarity=0.3),
        _hop("hop_cart", 20, "second_hop", relation="cart"),
        Neighbours("neighbours", "similar_visits", 50),
        Graph("category", "popular_in_category", 40, relation="category", start="categories", breadth=4),
        Graph(
            "category_cart",
            "popular_in_category",
            20,
            relation="category_cart",
            start="categories",
            breadth=4,
        ),
        Graph("page", "page", 30, relation="page", start="pages"),
        Graph("user_views", "seen_before", 15, relation="user_views", start="user"),
        Graph("user_carts", "seen_before", 15, relation="user_carts", start="user"),
        Graph("user_purchases", "bought_before", 15, relation="user_purchases", start="user"),
        _hop("user_hop", 20, "user_views", breadth=10),
        Beside("near_price", "same_category", 30, by="price"),
        Beside("near_sku", "same_category", 12, by="sku"),
        Text("text", "similar", 40),
        _hop("text_hop", 30, "text", breadth=10),
        Vector("description", "similar", 40, space="description"),
        _hop("description_hop", 30, "description", breadth=10),
        Vector("image", "looks_similar", 30, space="image"),
        Search("search", "search", 50, vote=3.0, places=3),
        Arrivals("arrivals", "similar", 5, vote=3.0, places=1),
        Popular("popular", "popular", 20, vote=0.5, count="onward_views"),
        Popular("wanted", "popular", 20, vote=0.5, count="onward_wishes"),
    ),
    attention=Attention(),
    candidates=128,
    lead=4,
    objective="softmax",
    heads=(
        Head("next", Gains(soon=0.4, next=1.0), trees=130, leaves=31, l2=10.0),
        Head("wish", Gains(carted=0.4, bought=1.0), trees=120, leaves=15, l2=80.0),
    ),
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
    heads=(Head("wish", Gains(bought=1.0), trees=200, leaves=31, l2=1.0, rate=0.05, randomised=False),),
    first_view_only=True,
)
"""The method of RecSys-Coveo (github.com/ykutovaya/RecSys-Coveo)."""
