"""Part of a file as columns of text, whatever its format was."""

import gzip
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

import polars as pl

from schemas.errors import InputError

BATCH_CHARS = 16 << 20
MAX_LINE_CHARS = 16 << 20


@dataclass
class Batch:
    path: Path
    lines: pl.Series
    columns: list[pl.Series]
    broken: list[tuple[str, int, str]] = field(default_factory=list)
    """The cause, line and text of whatever could not be split into columns."""
    notes: list[str] = field(default_factory=list)
    separator: str | None = None
    """None where the format has types, so that numbers and spaces are as they were meant."""
    unit: str = "line"

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]


def open_text(path: Path) -> TextIO:
    """Bytes that are not UTF-8 become U+FFFD, so that they cost at most their own rows."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", errors="replace")


def whole_lines(file: TextIO, path: Path) -> str:
    """About a batch of text, up to the end of a line."""
    text, rest = file.read(BATCH_CHARS), file.readline(MAX_LINE_CHARS)
    if len(rest) == MAX_LINE_CHARS:
        raise InputError(f"{path} has a line of over {MAX_LINE_CHARS:,} characters. Write one record a line.")
    return text + rest
