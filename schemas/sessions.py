"""A session as Redis stores it, and as a request carries it to the scorer."""

from msgspec import Struct

from schemas.lists import Trigger

Step = tuple[int, int, str]
"""Timestamp, position in `EVENT_TYPES`, and the SKU, query or URL. Tuple order is the total order."""

Search = tuple[int, tuple[float, ...], str]
"""Timestamp, query vector and query."""


class Session(Struct, array_like=True, gc=False):
    """A bounded function of the set of a session's events. Every list is oldest first."""

    steps: list[Step] = []
    pages: list[Step] = []
    purchases: list[Step] = []
    search: Search | None = None
    first_event: int | None = None
    first_view: int | None = None
    first_purchase: int | None = None
    user_id: str | None = None
    """Empty once the session has named two."""

    @property
    def timestamp(self) -> int:
        """The time of the newest product or search block."""
        return self.steps[-1][0]


class Request(Struct, array_like=True, gc=False):
    """A wish for a list, with the session as of a closed block."""

    session_id: str
    trigger: Trigger
    session: Session
    revision: int = 0
    arrived: float = 0.0
    """When the block reached us, in epoch milliseconds; deadlines and latency count from it."""
