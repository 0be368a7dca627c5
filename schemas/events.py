"""What a visitor did."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

DAY_MS = 86_400_000

MAX_ID_LENGTH = 256
MAX_TEXT_LENGTH = 2048
MAX_VECTOR_LENGTH = 4096

Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]
Text = Annotated[str, Meta(max_length=MAX_TEXT_LENGTH)]
Amount = Annotated[float, Meta(ge=0, le=1e15)]
Vector = Annotated[tuple[Annotated[float, Meta(ge=-1e15, le=1e15)], ...], Meta(max_length=MAX_VECTOR_LENGTH)]

EventType = Literal["view", "cart", "remove", "purchase", "search", "page"]
EVENT_TYPES: tuple[EventType, ...] = get_args(EventType)
VIEW, CART, REMOVE, PURCHASE, SEARCH, PAGE = range(len(EVENT_TYPES))


class Event(Struct, omit_defaults=True, gc=False):
    """One action of a visitor. `timestamp` is in epoch milliseconds."""

    session_id: Id
    timestamp: Annotated[int, Meta(ge=0)]
    type: EventType
    sku: Annotated[str, Meta(max_length=MAX_ID_LENGTH)] | None = None
    user_id: Id | None = None
    query: Text | None = None
    query_vector: Vector | None = None
    url: Text | None = None
    price: Amount | None = None
    quantity: Amount | None = None
    source: Id | None = None
