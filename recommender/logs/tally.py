"""What became of every row that was read."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

EXAMPLES = 3


@dataclass
class Tally:
    """`read` equals the events kept, plus `merged`, plus the rows `skipped`."""

    read: int = 0
    merged: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    """How many rows each cause took."""
    examples: dict[str, list[str]] = field(default_factory=dict)
    """The first few places of each cause."""
    notes: list[str] = field(default_factory=list)

    @property
    def kept(self) -> int:
        return self.read - self.merged - self.skipped.total()

    def skip(self, cause: str, count: int, places: list[str]) -> None:
        self.skipped[cause] += count
        self.examples[cause] = (self.examples.get(cause, []) + places)[:EXAMPLES]

    def lines(self, what: str) -> Iterator[str]:
        yield (
            f"Read {self.read:,} {what} rows: kept {self.kept:,}, "
            f"merged {self.merged:,} duplicates, skipped {self.skipped.total():,}."
        )
        for cause, count in self.skipped.most_common():
            yield f"  Skipped {count:,}: {cause}"
            yield from (f"    {place}" for place in self.examples[cause])
        yield from (f"  {note}" for note in self.notes)
