"""A list between the scorer and the shopper: ranked, but with the rules still to apply."""

from typing import Annotated

from msgspec import Meta, Struct

from schemas.events import Id, Text
from schemas.lists import Ranking, Trigger

MAX_LIMIT = 1000


class RankedList(Struct, array_like=True, tag=1, gc=False):
    """What Redis holds for a session. The tag is the format's version."""

    session_id: str
    timestamp: int
    revision: int
    trigger: Trigger
    model: str
    fallback: bool
    ranking: Ranking
    arm: str | None = None
    arrived: float = 0.0
    """When its block reached us, in epoch milliseconds."""
    held: dict[str, int] = {}
    """The scarce SKUs reserved for the session, each with how many sessions held it then."""
    held_until: float = 0.0
    variants: dict[str, str] = {}
    """For a product, the shopper's own SKU, which is shown while it is in plain supply."""


class ListOptions(Struct, frozen=True, kw_only=True, gc=False):
    """What a page wants of a list."""

    limit: Annotated[int, Meta(ge=1, le=MAX_LIMIT, description="How many products.")] | None = None
    exclude: Annotated[
        tuple[Id, ...], Meta(max_length=MAX_LIMIT, description="SKUs to leave out, with their variants.")
    ] = ()
    unseen: Annotated[bool, Meta(description="Only products that the visitor has not seen.")] = False
    category: Annotated[Text, Meta(description="Only this category and those below it.")] | None = None
