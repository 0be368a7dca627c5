"""Turns files into checked rows of events and products."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from recommender.logs.batch import Batch
from recommender.logs.columns import CATALOG, EVENTS
from recommender.logs.files import count_batches, find_files, read_batches
from recommender.logs.numbers import Amounts, read_vector
from recommender.logs.order import one_row_a_sku
from recommender.logs.rows import Rows
from recommender.logs.tally import Tally
from recommender.logs.times import Clock
from recommender.progress import Progress
from schemas.errors import InputError
from schemas.events import EVENT_TYPES, SEARCH
from schemas.layouts import Aliases, Match, plain

AVAILABLE = dict.fromkeys(("true", "yes", "y", "t", "1", "instock", "preorder", "backorder"), True)
AVAILABLE |= dict.fromkeys(("false", "no", "n", "f", "0", "outofstock"), False)


@dataclass(frozen=True)
class Dialect:
    """What a user says about their files where the files cannot."""

    aliases: Aliases = field(default_factory=Aliases)
    date_format: str | None = None
    time_zone: str | None = None
    decimal: str | None = None


class Reader:
    """Reads one log. A catalog among the log's files is recognised by its columns."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect, self.aliases = dialect, dialect.aliases
        self.tally, self.catalog_tally = Tally(), Tally()
        self._products: list[pl.DataFrame] = []

    def events(
        self, paths: Sequence[Path | str], catalog: Path | str | None, progress: Progress
    ) -> Iterator[pl.DataFrame]:
        """Events in the files' order, with only the columns that the files have."""
        catalogs = find_files([catalog] if catalog else [], self.catalog_tally.notes)
        taken = {path.resolve() for path in catalogs}
        files = [*catalogs, *(f for f in find_files(paths, self.tally.notes) if f.resolve() not in taken)]
        batches = (events for path in files for events in self._file(path, path in catalogs))
        for events in progress(batches, "Reading", count_batches(files)):
            if events.height:
                yield events
        self._check_mappings()
        for tally, what in ((self.catalog_tally, "catalog"), (self.tally, "event")):
            if tally.read > tally.skipped["empty row"] and not tally.kept:
                raise InputError("\n".join([f"No {what} row could be used.", *tally.lines(what)]))

    def product_rows(self) -> pl.DataFrame:
        """The catalog's rows as they were written: what a row does not say is null, `available` too."""
        return pl.concat([CATALOG.to_frame(), *self._products], how="diagonal_relaxed")

    def catalog(self) -> pl.DataFrame:
        """The products met so far."""
        catalog = one_row_a_sku(self.product_rows())
        self.catalog_tally.merged = sum(map(len, self._products)) - catalog.height
        return catalog.cast(CATALOG)

    def _file(self, path: Path, is_catalog: bool) -> Iterator[pl.DataFrame]:
        clock = Clock(self.dialect.date_format, self.dialect.time_zone)
        amounts = Amounts(self.dialect.decimal)
        tally, batch, lacks_sku = self.catalog_tally if is_catalog else self.tally, None, False
        for batch in read_batches(path, self.aliases):
            as_events, as_products = self.aliases.events(batch.names), self.aliases.products(batch.names)
            if not batch.columns:
                Rows(batch, as_events, tally).skip(pl.col("line").is_not_null(), "empty row")
            elif is_catalog or _is_catalog(as_events, as_products):
                self._products.append(
                    self._product_rows(Rows(batch, as_products, self.catalog_tally), amounts)
                )
                yield pl.DataFrame()
            else:
                events = self._event_rows(Rows(batch, as_events, tally), clock, amounts)
                on_products = (events["type"].to_physical() < SEARCH).any()
                lacks_sku = "sku" not in events and (lacks_sku or on_products)
                yield events
        if batch is None:
            tally.note(f"{path} has no rows.")
        elif lacks_sku:
            raise _no_column(batch, "sku")

    def _event_rows(self, rows: Rows, clock: Clock, amounts: Amounts) -> pl.DataFrame:
        blank = self.aliases.action("", rows.match.layout)
        present = {*rows.frame.columns, *["type"] * bool(blank), *["session_id"] * ("user_id" in rows.frame)}
        if absent := [name for name in ("session_id", "timestamp", "type") if name not in present]:
            raise _no_column(rows.batch, *absent)
        for name in {"session_id", "type"}.difference(rows.frame.columns):
            rows.frame = rows.frame.with_columns(pl.lit(None, pl.String).alias(name))
        whose = [pl.col(name).is_null() for name in ("session_id", "user_id") if name in rows.frame]
        rows.skip(pl.all_horizontal(whose), "no session_id" + " or user_id" * (len(whose) > 1))
        clock.read(rows)
        if not blank:
            rows.require("type")
        action = pl.col("type").fill_null("")
        theirs = rows.frame.select(action.unique()).to_series()
        ours = pl.Series(
            [self.aliases.action(name, rows.match.layout) for name in theirs], dtype=EVENTS["type"]
        )
        cause = f"unknown action; map it with --action OURS=THEIRS, where OURS is {', '.join(EVENT_TYPES)}"
        rows.convert("type", action.replace_strict(theirs, ours, return_dtype=EVENTS["type"]), cause)
        amounts.read(rows, "price")
        amounts.read(rows, "quantity")
        read_vector(rows, "query_vector")
        if rows.frame["session_id"].has_nulls():
            self.tally.note("Events with a user but no session were cut into sessions at 30 idle minutes.")
        return rows.frame.drop("line")

    def _product_rows(self, rows: Rows, amounts: Amounts) -> pl.DataFrame:
        if "sku" not in rows.frame:
            raise _no_column(rows.batch, "sku")
        rows.require("sku")
        undescribed = [
            pl.col(name).is_null() for name in ("title", "category", "brand") if name in rows.frame
        ]
        total = pl.col("sku").str.contains(r"(?i)^(grand )?(totals?|sum):?$")
        rows.skip(pl.all_horizontal(total, *undescribed), "a row of totals", "sku")
        amounts.read(rows, "price")
        amounts.read(rows, "capacity")
        read_vector(rows, "description_vector")
        read_vector(rows, "image_vector")
        if "available" in rows.frame:
            word = pl.col("available").str.to_lowercase().str.replace_all(r"[\s_]|\.0*$", "")
            flag = word.replace_strict(AVAILABLE, default=None, return_dtype=pl.Boolean)
            rows.convert("available", flag, "available is not true or false")
        return rows.frame.drop("line")

    def _check_mappings(self) -> None:
        files = [*self.tally.files.values(), *self.catalog_tally.files.values()]
        found = {plain(name) for match, unused in files for name in (*match.columns.values(), *unused)}
        for ours, theirs in self.aliases.columns:
            if files and plain(theirs) not in found:
                raise InputError(f"No file has the column {theirs!r} that --column {ours}={theirs} names.")


def _is_catalog(as_events: Match, as_products: Match) -> bool:
    happened = {"session_id", "user_id", "timestamp", "type"} & set(as_events.columns)
    return not happened and "sku" in as_products.columns and len(as_products.columns) > 1


def _no_column(batch: Batch, *absent: str) -> InputError:
    found = ", ".join(repr(name[:40]) for name in batch.names[:30])
    flags = " ".join(f"--column {name}=NAME" for name in absent)
    return InputError(
        f"{batch.path} has no column for {', '.join(absent)}. "
        f"Its columns are {found}. Name yours with {flags}."
    )
