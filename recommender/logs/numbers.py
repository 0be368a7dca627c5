"""Prices, quantities and vectors, as people write them."""

import polars as pl

from recommender.logs.columns import VECTOR
from recommender.logs.rows import Rows
from schemas.errors import InputError
from schemas.events import MAX_VECTOR_LENGTH

MAX_AMOUNT = 1e15
MISSING = ("na", "n/a", "#n/a", "nan", "null", "none", "-", "[]")
CURRENCY = r"^(\p{Sc}|[A-Z]{3})\s*|\s*(\p{Sc}|[A-Z]{3})$"
EITHER = r"^[1-9]\d{0,2}[.,]\d{3}$"
"""1.234 and 1,234 may each be about one, or about a thousand."""
POINT = r"^(\d+|[1-9]\d{0,2}(,\d{3})+)\.\d+([eE][+-]?\d+)?$|^[1-9]\d{0,2}(,\d{3})+$"
COMMA = r"^(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][+-]?\d+)?$|^[1-9]\d{0,2}(\.\d{3})+$"


def with_point(text: pl.Expr, mark: str = ".") -> pl.Expr:
    """A number as Python writes it. `mark` is the decimal mark wherever the text leaves that open."""
    text = text.str.replace_all(r"\b[\s'\u2019](\d{3})", "${1}")
    comma = pl.when(text.str.contains(EITHER)).then(mark == ",").otherwise(text.str.contains(COMMA))
    return (
        pl.when(comma)
        .then(text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True))
        .when(text.str.contains(POINT))
        .then(text.str.replace_all(",", "", literal=True))
        .otherwise(text)
    )


class Amounts:
    """Reads one file's amounts, and learns its decimal mark from those that show it."""

    def __init__(self, mark: str | None) -> None:
        self.mark = mark

    def read(self, rows: Rows, name: str) -> None:
        if name not in rows.frame:
            return
        _blank_missing(rows, name)
        texts = rows.frame.select(pl.col(name).drop_nulls().unique())
        texts = texts.with_columns(bare=pl.col(name).str.normalize("NFKC").str.replace_all(CURRENCY, ""))
        if not rows.batch.separator:  # in JSON and Parquet, 1.234 is a number, whatever --decimal says
            texts = texts.with_columns(pl.col("bare").str.replace(r"^(\d+\.\d{3})$", "${1}0"))
        value = with_point(pl.col("bare"), self._mark(rows, name, texts)).cast(pl.Float64, strict=False)
        if name == "capacity":
            value = pl.when(value % 1 == 0).then(value)
        values = texts.select(pl.when(value.is_between(0, MAX_AMOUNT)).then(value)).to_series()
        what = "a whole number" if name == "capacity" else "a number"
        column = pl.col(name).replace_strict(texts[name], values, default=None, return_dtype=pl.Float64)
        rows.convert(name, column.cast(pl.Float64), f"{name} is not {what} from 0 to {MAX_AMOUNT:.0e}")

    def _mark(self, rows: Rows, name: str, texts: pl.DataFrame) -> str:
        either = texts["bare"].str.contains(EITHER)
        clear = texts["bare"].filter(~either)
        shown = [mark for mark, form in ((".", POINT), (",", COMMA)) if clear.str.contains(form).any()]
        if self.mark is None and len(shown) == 1:
            self.mark = shown[0]
        if self.mark:
            return self.mark
        if rows.batch.separator == "," and not shown:
            either &= texts["bare"].str.contains(",", literal=True)  # programs write these, with a point
        if either.any():
            doubtful = rows.frame.filter(pl.col(name).is_in(texts[name].filter(either).implode()))
            raise InputError(
                f"{rows.place(*doubtful.select('line', name).row(0))} may be a {name} with thousands or with "
                "decimals. Say which mark is the decimal one: --decimal . or --decimal ,"
            )
        return "."


def read_vector(rows: Rows, name: str) -> None:
    if name not in rows.frame:
        return
    _blank_missing(rows, name)
    items = pl.col(name).str.strip_chars("[]() ").str.split(",")
    vector = items.list.eval(pl.element().str.strip_chars().cast(pl.Float32, strict=False))
    vectors = rows.frame.select(vector.cast(VECTOR))
    finite = pl.col(name).list.eval((pl.element().abs() <= MAX_AMOUNT).fill_null(False)).list.all()
    closed = rows.frame[name].str.starts_with("[") == rows.frame[name].str.ends_with("]")
    good = finite & closed & (pl.col(name).list.len() <= MAX_VECTOR_LENGTH)
    cause = f"{name} is not a list of up to {MAX_VECTOR_LENGTH:,} numbers, such as [0.1, -0.2]"
    rows.convert(name, vectors.select(pl.when(good).then(name)).to_series(), cause)


def _blank_missing(rows: Rows, name: str) -> None:
    missing = pl.col(name).str.head(5).str.to_lowercase().is_in(MISSING)
    rows.frame = rows.frame.with_columns(pl.when(~missing).then(name))
