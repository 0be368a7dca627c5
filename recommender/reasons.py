"""Says why a product is in a list, in words for the shopper."""

from functools import lru_cache

from schemas.lists import CAUSES, Cause, Reason

_SENTENCES: dict[Cause, str] = {
    "seen": "You looked at this",
    "viewed_after": "Often viewed after {}",
    "viewed_with": "Often viewed with {}",
    "carted_after": "Often added to the cart after {}",
    "bought_after": "Often bought after {}",
    "similar_visits": "Chosen by shoppers who browsed like you",
    "similar": "Similar to {}",
    "looks_similar": "Looks like {}",
    "search": "Matches your search",
    "page": "Often chosen from the page you visited",
    "popular_in_category": "Popular in the same category as {}",
    "same_category": "In the same category as {}",
    "popular": "Popular in the shop",
    "pinned": "Picked by the shop",
    "seen_before": "You looked at this on an earlier visit",
    "bought_before": "You have bought this before",
}


@lru_cache(maxsize=1 << 16)
def reason(cause: int, sku: str | None = None, title: str | None = None) -> Reason:
    """The reason for a position in `CAUSES`, naming the product that led there. It is shared: do not edit."""
    name = CAUSES[cause]
    return Reason(name, _SENTENCES[name].format(title or "a product you looked at"), sku)
