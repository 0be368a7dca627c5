"""CSV and its kin. Polars splits the regular lines, and the `csv` module the few others."""

import csv
import re
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import TextIO

import polars as pl

from recommender.logs.batch import MAX_LINE_CHARS, Batch, open_text, whole_lines
from schemas.errors import InputError
from schemas.layouts import Aliases

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 50
SURE_COLUMNS = 3
MAX_COLUMNS = 2000
MAX_ROW_LINES = 1000


def read_delimited(path: Path, aliases: Aliases) -> Iterator[Batch]:
    with open_text(path) as file:
        top = list(islice(iter(lambda: file.readline(MAX_LINE_CHARS), ""), HEADER_WITHIN_LINES))
        if not "".join(top).strip():
            return
        above, separator, header = _find_header(top, aliases, path)
        table = _Table(file, path, header, separator, top[above + 1 :], above + 2)
        notes = [f"{path}: took line {above + 1} as the header, and left out what is above it."] * bool(above)
        while text := table.next_text():
            batch = table.split(text)
            batch.notes = notes
            yield batch


def _find_header(top: list[str], aliases: Aliases, path: Path) -> tuple[int, str, list[str]]:
    """The line and separator that give the most known columns, or else the most columns."""

    def merit(option: tuple[int, str, list[str]]) -> tuple[int, int]:
        cells = option[2][:MAX_COLUMNS]
        known = len(aliases.events(cells).columns | aliases.products(cells).columns)
        return known, 0 if known else len(cells)

    options = (
        (number, separator, [cell.strip() for cell in cells])
        for number, line in enumerate(top)
        for separator in SEPARATORS
        for cells in csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
    )
    best = (0, ",", list[str]())
    for option in options:
        if option[0] > best[0] and merit(best)[0] >= SURE_COLUMNS:
            break
        best = max(best, option, key=merit)
    if "\0" in top[best[0]] or ("\ufffd" in "".join(top) and not merit(best)[0]):
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8, JSON Lines or Parquet.")
    if top[best[0]].startswith(("{", "[{")):
        raise InputError(f"{path} looks like JSON Lines. End its name in .jsonl.")
    if len(best[2]) > MAX_COLUMNS:
        raise InputError(f"{path} has {len(best[2]):,} columns; the limit is {MAX_COLUMNS:,}.")
    return best


def _for_polars(text: str) -> bytes:
    """With a line to skip on top, as Polars takes data that begins `x^` for compressed."""
    return f"\n{text}".encode()


class _Table:
    def __init__(
        self, file: TextIO, path: Path, header: list[str], separator: str, ahead: list[str], line: int
    ) -> None:
        self.file, self.path, self.header, self.separator = file, path, header, separator
        self.ahead = ahead
        """Lines that have been read from the file, but belong to the next batch."""
        self.line = line
        self.schema = {str(position): pl.String for position in range(len(header))}
        self.named = max((position + 1 for position, name in enumerate(header) if name), default=0)
        mark = re.escape(separator).replace("\\\t", "\t")
        cell = f'(?:[^"{mark}]*|"(?:[^"]|"")*")'
        self.regular = f"^{cell}(?:{mark}{cell}){{{len(header) - 1}}}$"

    def next_text(self) -> str:
        text, self.ahead = "".join(self.ahead) + whole_lines(self.file, self.path), []
        return text

    def split(self, text: str) -> Batch:
        data = _for_polars(text)
        lines = pl.read_lines(data).to_series()[1:]
        regular = lines.str.contains(self.regular) & (lines != "")
        batch = Batch(self.path, pl.Series(), [], separator=self.separator)
        odd: list[list[str | int | None]] = []
        used: list[int] = []
        end = 0
        for start in (~regular).arg_true():
            if start < end:
                continue  # inside a quoted cell of the row before
            try:
                cells, end = self._odd_row(lines, start)
                odd.append([*cells, start])
                used += range(start, min(end, len(lines)))
            except csv.Error as error:
                batch.broken.append((str(error), self.line + start, lines[start]))
        if used or batch.broken:
            regular = regular.scatter(pl.Series(used, dtype=pl.UInt32), False)
            data = _for_polars(lines.filter(regular).str.join("\n").item())
        rows = pl.DataFrame(odd, {**self.schema, "at": pl.Int64}, orient="row")
        if regular.any():
            plain = pl.read_csv(
                data, has_header=False, skip_lines=1, separator=self.separator, schema=self.schema
            )
            plain = plain.with_columns(at=regular.arg_true().cast(pl.Int64))
            rows = plain.merge_sorted(rows, "at") if odd else plain
        batch.lines = rows["at"] + self.line
        batch.columns = [rows[str(at)].alias(name) for at, name in enumerate(self.header) if name]
        del self.ahead[: max(0, end - len(lines))]
        self.line += max(end, len(lines))
        return batch

    def _odd_row(self, lines: pl.Series, start: int) -> tuple[list[str | None], int]:
        """The cells of the row that begins at this line, and the line after its last."""
        width = len(self.header)
        source = islice(self._lines_from(lines, start), MAX_ROW_LINES)
        reader = csv.reader(source, delimiter=self.separator, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            raise csv.Error("a quote is not closed, or has text right after it") from None
        if "".join(cells).strip() and (len(cells) < self.named or "".join(cells[width:]).strip()):
            if reader.line_num > 1:
                raise csv.Error("a quote is not closed, or has text right after it")
            more = f"more cells than the header; quote text that holds {self.separator!r}"
            raise csv.Error(more if len(cells) > width else "fewer cells than the header")
        return [*cells[:width], *[None] * (width - len(cells))], start + reader.line_num

    def _lines_from(self, lines: pl.Series, start: int) -> Iterator[str]:
        for at in range(start, len(lines)):
            yield lines[at] + "\n"
        for at in count():
            if at == len(self.ahead):
                self.ahead.append(self.file.readline(MAX_LINE_CHARS))
            if not self.ahead[at]:
                return
            yield self.ahead[at]
