"""Decides when a block is complete. No I/O: the caller passes in the records and the time."""

from collections.abc import Iterable

from msgspec import Struct

from schemas.events import Event

REVISIONS_PER_RECORD = 1 << 14
"""More than the lists that one record can cause, with the block that it closes."""

_MAX_HELD = 1000


class Blocks(Struct, gc=False):
    """Events of one session that are merged into its state in one go."""

    session_id: str
    events: list[Event]
    revision: int
    """That of the last list they cause. It follows from the offset of their last record."""
    arrived: int
    offset: int
    """That of their first record."""
    closes_at: float = 0.0
    newest: int = 0


class OpenBlocks:
    """The blocks of one partition that may yet get more events."""

    def __init__(self) -> None:
        self._held: dict[str, Blocks] = {}

    @property
    def oldest(self) -> Blocks | None:
        return next(iter(self._held.values()), None)

    def add(
        self, events: Iterable[Event], whole: bool, offset: int, arrived: int, closes_at: float
    ) -> list[Blocks]:
        """Take in one record's events, and return what that closes.

        Records are never merged but to complete a block, so how they were batched changes no list.
        """
        sessions: dict[str, list[Event]] = {}
        for event in events:
            sessions.setdefault(event.session_id, []).append(event)
        revision = (offset + 2) * REVISIONS_PER_RECORD
        closed = []
        for session_id, new in sessions.items():
            held = self._held.get(session_id)
            if held and all(event.timestamp > held.newest for event in new):
                closed.append(self._held.pop(session_id))
                held = None
            if held:
                held.events += new
                held.revision = revision
            blocks = held or Blocks(session_id, new, revision, arrived, offset)
            if whole or (held and len(held.events) > _MAX_HELD):
                closed.append(self._held.pop(session_id, blocks))
                continue
            newest = max(event.timestamp for event in new)
            if held and newest <= held.newest:
                continue
            last = [event for event in new if event.timestamp == newest]
            if len(last) < len(blocks.events):
                blocks.events = [event for event in blocks.events if event.timestamp < newest]
                blocks.revision -= 1
                closed.append(self._held.pop(session_id, blocks))
            self._held[session_id] = Blocks(session_id, last, revision, arrived, offset, closes_at, newest)
        return closed

    def close(self, now: float) -> list[Blocks]:
        """The blocks that have waited long enough."""
        closed = []
        for blocks in self._held.values():
            if blocks.closes_at > now:
                break
            closed.append(blocks)
        for blocks in closed:
            del self._held[blocks.session_id]
        return closed
