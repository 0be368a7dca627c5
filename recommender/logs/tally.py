"""What became of every row that was read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from schemas.layouts import Match

EXAMPLES = 10
NOTES = 20


@dataclass
class Tally:
    """`read` equals the rows kept, plus `merged`, plus the rows `skipped`."""

    read: int = 0
    merged: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    """How many rows each cause took."""
    ignored: Counter[str] = field(default_factory=Counter)
    """How many optional values each cause took. Their rows are kept."""
    examples: dict[str, list[str]] = field(default_factory=dict)
    """The first few places of each cause."""
    notes: list[str] = field(default_factory=list)
    files: dict[Path, tuple[Match, list[str]]] = field(default_factory=dict)
    """How each file was understood, and the columns that were not used."""

    @property
    def kept(self) -> int:
        return self.read - self.merged - self.skipped.total()

    def skip(self, cause: str, count: int, places: Iterable[str]) -> None:
        self.skipped[cause] += count
        self._remember(cause, places)

    def ignore(self, cause: str, count: int, places: Iterable[str]) -> None:
        self.ignored[cause] += count
        self._remember(cause, places)

    def _remember(self, cause: str, places: Iterable[str]) -> None:
        examples = self.examples.setdefault(cause, [])
        examples += islice(places, EXAMPLES - len(examples))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def lines(self, what: str) -> Iterator[str]:
        yield (
            f"Read {self.read:,} {what} rows: kept {self.kept:,}, "
            f"merged {self.merged:,} duplicates, skipped {self.skipped.total():,}."
        )
        for heading, causes in (
            ("Skipped {:,}", self.skipped),
            ("Kept {:,} without the value", self.ignored),
        ):
            for cause, count in causes.most_common():
                yield f"  {heading.format(count)}: {cause}"
                yield from _some(self.examples[cause], count, "    ")
        yield from _some(self.notes[:NOTES], len(self.notes), "  ")


def _some(shown: list[str], total: int, indent: str) -> Iterator[str]:
    yield from (indent + line for line in shown)
    if total > len(shown):
        yield f"{indent}and {total - len(shown):,} more"
