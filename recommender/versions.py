"""What a model store holds: versions, and the deltas on top of the one that serves."""

from msgspec import Struct

from schemas.events import DAY_MS

FORMAT = 1
NEWEST_KEPT = 4
DAYS_KEPT = 7

Span = tuple[int, int]
"""The archive's batches after the first number, up to and including the second."""


class Position(Struct, array_like=True):
    """Where to read on in a partition. The time tells a topic that was made anew from the old one."""

    offset: int
    arrived: int


class Version(Struct):
    """A whole model, saved once and never changed."""

    number: int
    name: str
    key: str
    """Its folder in the store."""
    origin: str
    """The key of the starting model that it grew from."""
    created: int
    why: str
    has_ranker: bool
    spans: list[Span] = []
    """What it has learnt from the archive."""
    undoings: list[str] = []
    """Deltas that take out what was erased after it was saved."""


class Rollback(Struct):
    id: str
    number: int


class Head(Struct):
    """The store's one changing record. Only the trainer writes it, and all that it names is whole by then."""

    format: int = FORMAT
    revision: int = 0
    given: str = ""
    """The key of the starting model that the trainer was last given."""
    versions: list[Version] = []
    number: int = 0
    issued: int = 0
    """The number of the serving version, and the highest so far."""
    deltas: list[str] = []
    spans: list[Span] = []
    """What the serving version and its deltas have learnt. The last span grows."""
    positions: dict[int, Position] = {}
    erased: int = 0
    """The time of the last erasure that every version obeys."""
    rollback: str = ""
    """The id of the last rollback that the trainer has followed."""
    events: int = 0
    """How many have been learnt."""
    retrained: int = 0
    retrained_events: int = 0
    """The time, and `events`, when a new ranker was last tried."""
    verdict: str = ""

    @property
    def serving(self) -> Version:
        return next(version for version in self.versions if version.number == self.number)

    def grew_from(self, version: Version) -> bool:
        return version.origin == self.serving.origin and all(
            any(after <= theirs[0] and theirs[1] <= end for after, end in self.spans)
            for theirs in version.spans
        )

    def turn_to(self, version: Version) -> None:
        self.number, self.deltas, self.spans = version.number, version.undoings[:], version.spans[:]

    def drop_old(self, now: int) -> bool:
        """Keep the serving version, the newest few, each recent day's first, and their starting models."""
        recent = [each for each in self.versions if each.created > now - DAYS_KEPT * DAY_MS]
        daily = {each.created // DAY_MS: each for each in reversed(recent)}
        kept = [self.serving, *recent[-NEWEST_KEPT:], *daily.values()]
        keys = {key for each in kept for key in (each.key, each.origin)}
        before, self.versions = self.versions, [each for each in self.versions if each.key in keys]
        return len(self.versions) < len(before)
