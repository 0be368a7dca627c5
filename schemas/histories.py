"""What is remembered of a known user: when each of their sessions began, what they bought, and their pins."""

from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from schemas.events import DAY_MS, Id

DAYS = 60
KEPT_MS = (DAYS + 1) * DAY_MS
"""Those days, and today."""
MAX_MARKS = 2000
"""A history keeps this many of its latest marks."""
MAX_PINS = 20

SEEDED = "history"
"""The `source` of events that are sent only to fill histories. Nothing else learns from them."""


class Mark(NamedTuple):
    """A product bought or, without a SKU, the start of a session."""

    user_id: str
    session_id: str
    timestamp: int
    sku: str | None


class Pins(Struct, forbid_unknown_fields=True):
    """Products that lead one user's welcome list, in this order."""

    skus: Annotated[tuple[Id, ...], Meta(max_length=MAX_PINS)]
