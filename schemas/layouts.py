"""What other systems call our fields and actions. Log files and Kafka records are both mapped with this."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from schemas.errors import InputError
from schemas.events import EVENT_TYPES, Event, EventType
from schemas.products import Product

EVENT_FIELDS = Event.__struct_fields__
PRODUCT_FIELDS = Product.__struct_fields__
PRODUCT_FACTS = ("group_id", "title", "category", "brand")
"""What an event row may also say about its product."""
ESSENTIAL = ("session_id", "timestamp", "type", "sku")


@dataclass(frozen=True)
class Layout:
    name: str
    marks: tuple[str, ...]
    """The columns by which it is recognised."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Their name for each of our fields. Other fields go by our own names."""
    actions: Mapping[str, EventType] = field(default_factory=dict)
    blank_action: EventType | None = None
    category_separator: str = "/"
    nested: str | None = None
    """The key under which a record lists several events."""


_COVEO = {"session_id": "session_id_hash", "timestamp": "server_timestamp_epoch_ms"}
OWN = Layout("firstview", ())

EVENT_LAYOUTS = (
    Layout(
        "Coveo browsing",
        ("product_action",),
        {**_COVEO, "type": "product_action", "sku": "product_sku_hash", "url": "hashed_url"},
        {"detail": "view", "add": "cart"},
        blank_action="page",
    ),
    Layout("Coveo search", ("session_id_hash", "query_vector"), _COVEO, blank_action="search"),
    Layout(
        "REES46",
        ("event_time", "event_type", "product_id"),
        {"session_id": "user_session", "timestamp": "event_time", "type": "event_type", "sku": "product_id"}
        | {"category": "category_code"},
        {"remove_from_cart": "remove"},
        category_separator=".",
    ),
    Layout(
        "RetailRocket",
        ("visitorid", "itemid"),
        {"user_id": "visitorid", "type": "event", "sku": "itemid"},
        {"addtocart": "cart", "transaction": "purchase"},
    ),
    Layout(
        "OTTO",
        ("session", "aid"),
        {"session_id": "session", "timestamp": "ts", "sku": "aid"},
        {"clicks": "view", "carts": "cart", "orders": "purchase"},
        nested="events",
    ),
    Layout(
        "GA4",  # its ga_session_id is not unique across users, so visits are cut by idle time
        ("event_name",),
        {"user_id": "user_pseudo_id", "timestamp": "event_timestamp", "type": "event_name", "sku": "item_id"}
        | {"query": "search_term", "url": "page_location"}
        | {"title": "item_name", "category": "item_category", "brand": "item_brand"},
        {"view_item": "view", "add_to_cart": "cart", "remove_from_cart": "remove", "page_view": "page"},
        nested="items",
    ),
    OWN,
)

CATALOG_LAYOUTS = (
    Layout(
        "Coveo catalog",
        ("product_sku_hash",),
        {"sku": "product_sku_hash", "category": "category_hash", "price": "price_bucket"},
    ),
    Layout(
        "Google product feed",
        ("id", "availability"),
        {"sku": "id", "group_id": "item_group_id", "category": "product_type", "available": "availability"},
        category_separator=" > ",
    ),
    OWN,
)

NESTED = tuple(layout.nested for layout in EVENT_LAYOUTS if layout.nested)


def plain(name: str) -> str:
    """A name without its case, spacing and punctuation: `Session ID` and `sessionId` are `session_id`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Match:
    """How to read one set of columns."""

    layout: Layout
    columns: dict[str, str]
    """The column, spelt as it was found, that holds each of our fields."""


class Aliases:
    """The known layouts, with a shop's own names on top. Both arguments are `OURS=THEIRS` pairs."""

    def __init__(self, columns: Iterable[str] = (), actions: Iterable[str] = ()) -> None:
        self.columns = _pairs(columns, "column", tuple(dict.fromkeys(EVENT_FIELDS + PRODUCT_FIELDS)))
        known: list[tuple[str, str]] = [(ours, ours) for ours in EVENT_TYPES]
        known += [(ours, theirs) for layout in EVENT_LAYOUTS for theirs, ours in layout.actions.items()]
        pairs = known + _pairs(actions, "action", EVENT_TYPES)
        self._actions = {plain(theirs): ours for ours, theirs in pairs}

    def events(self, found: Iterable[str]) -> Match:
        return self._match(found, EVENT_LAYOUTS, EVENT_FIELDS + PRODUCT_FACTS)

    def products(self, found: Iterable[str]) -> Match:
        return self._match(found, CATALOG_LAYOUTS, PRODUCT_FIELDS)

    def action(self, name: str, layout: Layout = OWN) -> str | None:
        """Our type for their action, or None. An absent action is the empty name."""
        return self._actions.get(plain(name), None if name else layout.blank_action)

    def _match(self, found: Iterable[str], layouts: tuple[Layout, ...], fields: tuple[str, ...]) -> Match:
        spelling = {plain(name): name for name in found}
        layout = next(each for each in layouts if all(plain(mark) in spelling for mark in each.marks))
        borrowed = [pair for each in EVENT_LAYOUTS for pair in each.columns.items() if pair[0] in ESSENTIAL]
        columns: dict[str, str] = {}
        for ours, theirs in (*self.columns, *layout.columns.items(), *((f, f) for f in fields), *borrowed):
            if ours in fields and ours not in columns and plain(theirs) in spelling:
                columns[ours] = spelling.pop(plain(theirs))
        return Match(layout, columns)


def _pairs(texts: Iterable[str], what: str, ours: tuple[str, ...]) -> list[tuple[str, str]]:
    pairs = []
    for text in texts:
        name, equals, theirs = text.partition("=")
        if not equals or name.strip() not in ours:
            raise InputError(
                f"Cannot use the {what} mapping {text!r}: write OURS=THEIRS, "
                f"where OURS is one of {', '.join(ours)}."
            )
        pairs.append((name.strip(), theirs.strip()))
    return pairs
