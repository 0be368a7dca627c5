"""A batch under our own column names, on its way from text to checked values."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from recommender.logs.batch import Batch
from recommender.logs.tally import EXAMPLES, Tally
from schemas.errors import InputError
from schemas.events import MAX_ID_LENGTH, MAX_TEXT_LENGTH
from schemas.layouts import Match, plain

IDS = ("session_id", "sku", "user_id", "group_id", "source")
LABELS = ("title", "category", "brand")
TEXTS = ("query", "url", *LABELS)
DISPENSABLE = (*TEXTS, "price", "quantity", "query_vector", "description_vector", "image_vector")
"""A row is still true without these, so a bad one costs only itself."""
NOTHING = ("", "\\N", "(not set)")
"""Besides an empty cell, what database dumps and GA4 write for no value. `NA` and `null` may be ids."""
ROUNDED_ID = r"^\d[.,]\d+E\+\d\d$"


class Rows:
    """Every row that leaves `frame` is entered in the tally with its place and cause."""

    def __init__(self, batch: Batch, match: Match, tally: Tally) -> None:
        self.batch, self.match, self.tally = batch, match, tally
        tally.read += len(batch.lines) + len(batch.broken)
        tally.files[batch.path] = match, [name for name in batch.names if name not in match.columns.values()]
        for note in batch.notes:
            tally.note(note)
        for cause, line, text in batch.broken:
            tally.skip(cause, 1, [self.place(line, text)])
        self.frame = pl.DataFrame({"line": batch.lines, **self._mapped()})
        if match.columns:
            self._tidy()

    def place(self, line: int, value: str | None = None) -> str:
        shown = "" if value is None else f": {value[:60]!r}" + "..." * (len(value) > 60)
        return f"{self.batch.path}, {self.batch.unit} {line}{shown}"

    def skip(self, bad: pl.Expr | pl.Series, cause: str, shown: str | None = None) -> None:
        mask = self.frame.select(bad).to_series().fill_null(False)
        if mask.any():
            self.tally.skip(cause, int(mask.sum()), self._places(mask, shown))
            self.frame = self.frame.filter(~mask)

    def reject(self, bad: pl.Expr, cause: str, name: str) -> None:
        """Drop a column's bad values, and their rows too if they cannot do without."""
        if name not in DISPENSABLE:
            self.skip(bad, cause, name)
        elif (mask := self.frame.select(bad).to_series().fill_null(False)).any():
            self.tally.ignore(cause, int(mask.sum()), self._places(mask, name))
            self.frame = self.frame.with_columns(pl.when(~mask).then(name))

    def _places(self, mask: pl.Series, shown: str | None) -> Iterator[str]:
        rows = self.frame.filter(mask).select(
            "line", value=pl.col(shown) if shown else pl.lit(None, pl.String)
        )
        different_first = rows.sort(~pl.col("value").is_first_distinct(), "line").head(EXAMPLES).sort("line")
        return (self.place(*row) for row in different_first.iter_rows())

    def require(self, name: str) -> None:
        self.skip(pl.col(name).is_null(), f"no {name}")

    def convert(self, name: str, values: pl.Expr | pl.Series, cause: str) -> None:
        """Replace a column's text by its values, and reject the text that gave none."""
        self.frame = self.frame.with_columns(value=values)
        self.reject(pl.col(name).is_not_null() & pl.col("value").is_null(), cause, name)
        self.frame = self.frame.drop(name).rename({"value": name})

    def _mapped(self) -> dict[str, pl.Series]:
        counts = Counter(map(plain, self.batch.names))
        for name in self.match.columns.values():
            if counts[plain(name)] > 1:
                raise InputError(f"{self.batch.path} has more than one column called {name!r}. Keep one.")
        columns = {column.name: column for column in self.batch.columns}
        return {ours: columns[theirs] for ours, theirs in self.match.columns.items()}

    def _tidy(self) -> None:
        cells = pl.exclude("line")
        if self.batch.separator:
            self.frame = self.frame.with_columns(cells.str.strip_chars())
        self.frame = self.frame.with_columns(pl.when(~cells.is_in(NOTHING)).then(cells))
        self.skip(pl.all_horizontal(cells.is_null()), "empty row")
        repeats = [pl.col(ours) == theirs for ours, theirs in self.match.columns.items()]
        self.skip(pl.all_horizontal(repeats), "the header again")
        for name in self.frame.columns:
            if name in IDS + TEXTS:
                self._check_text(name)
            if name in LABELS:
                self._respell(name)

    def _respell(self, name: str) -> None:
        """Labels that look the same become the same. Ids are left alone: live events must match them."""
        labels = self.frame[name].drop_nulls().unique()
        spelt = labels.str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)
        if name == "category":
            spelt = spelt.str.replace_all(self.match.layout.category_separator, "/", literal=True)
        if not spelt.equals(labels):
            self.frame = self.frame.with_columns(pl.col(name).replace(labels, spelt))

    def _check_text(self, name: str) -> None:
        text, limit = pl.col(name), MAX_ID_LENGTH if name in IDS else MAX_TEXT_LENGTH
        if self.frame.select((text.str.len_bytes() > limit).any()).item():
            self.reject(text.str.len_chars() > limit, f"{name} is longer than {limit:,} characters", name)
        cause = f"{name} is not UTF-8; save the file as CSV UTF-8"
        self.reject(text.str.contains("\ufffd", literal=True), cause, name)
        if name in IDS and self.batch.separator:
            cause = f"a spreadsheet rounded {name}; export again with that column as text"
            self.skip(text.str.contains(ROUNDED_ID), cause, name)
