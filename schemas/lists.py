"""Recommendations: as the model ranks them, and as a client receives them."""

from typing import Literal, get_args

from msgspec import Struct

LIST_LENGTH = 20

Trigger = Literal["first_view", "update", "welcome"]

Cause = Literal[
    "seen",
    "viewed_after",
    "viewed_with",
    "carted_after",
    "bought_after",
    "similar_visits",
    "similar",
    "looks_similar",
    "search",
    "page",
    "popular_in_category",
    "popular",
    "pinned",
    "bought_before",
    "seen_before",
    "same_category",
]
CAUSES: tuple[Cause, ...] = get_args(Cause)
"""Stored lists hold positions in this, so a new cause goes at the end."""
NO_ANCHOR = 255


class Ranking(Struct, array_like=True, gc=False):
    """Candidates, best first, before any rule. A product with variants goes by its `group_id`."""

    products: list[str]
    scores: list[float]
    causes: bytes
    """For each product, a position in `CAUSES`."""
    anchors: bytes
    """For each product, the position in `seen` of the one that led to it, or `NO_ANCHOR`."""
    seen: list[str]
    """The session's products, latest first."""
    bought: list[str]


class Reason(Struct, omit_defaults=True, gc=False):
    """Why a product is in a list, as data and as a sentence for the shopper."""

    cause: Cause
    text: str
    sku: str | None = None


class Item(Struct, gc=False):
    sku: str
    score: float
    reason: Reason


class Recommendations(Struct, omit_defaults=True, gc=False):
    """A whole list. Within a session, the highest `revision` is the newest."""

    session_id: str
    timestamp: int
    revision: int
    trigger: Trigger
    model: str
    fallback: bool
    items: list[Item]
    arm: str | None = None
