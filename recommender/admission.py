"""Which live events may teach a model, so that no one visitor decides what everyone sees."""

from collections.abc import Callable

import numpy as np
import polars as pl

from recommender.index.popularity import COLUMN
from recommender.index.trail import session_hashes
from recommender.model import Model
from schemas.histories import SEEDED
from schemas.visitors import NETWORK

SUPPORT, BROWSER_SUPPORT = 2, 3
"""The visitors that a new product or page needs before it is learnt, and if only browsers speak of it."""
ESTABLISHED = 5000
"""With this many views learnt, one session no longer stands out."""
YOUNG_PRODUCTS = 5
"""Until then, only so many of a session's first products teach."""
REPEATS = 3
"""A session's further views of one product teach nothing, so it can put that product next to few others."""
VISITOR_EVENTS = 1000

COLUMNS = ("session_id", "timestamp", "type", "sku", "url", "user_id", "source")
VISITOR = pl.coalesce(pl.col("session_id").str.extract(NETWORK), "session_id")

_session, _sku, _url, _key, _type = map(pl.col, ("session_id", "sku", "url", "key", "type"))


def keyed(events: pl.DataFrame, model: Model) -> pl.DataFrame:
    """The events that could teach the model something, with hashes to find them by."""
    rows = (
        events.select(COLUMNS)
        .cast(dict.fromkeys(("session_id", "sku", "url", "user_id", "source"), pl.String))
        .with_columns(
            pl.when(~_type.is_in(["search", "page"])).then(_sku), pl.when(_type == "page").then(_url)
        )
        .filter((_sku != "") | (_url != ""))
    )
    rows = untrained(rows, model)
    return rows.with_columns(product=_each(rows["sku"], model.product, pl.String)).select(
        pl.exclude("source", "product"),
        by_shop=pl.col("source").ne_missing("browser"),
        visitor=VISITOR.hash(),
        key=pl.struct("product", "url").hash(),
        event=pl.struct("session_id", "timestamp", "type", "sku", "url").hash(),
    )


def untrained(events: pl.DataFrame, model: Model) -> pl.DataFrame:
    """Without the events that the model's training log already held, and those that only seed histories."""
    events = events.filter(pl.col("source").ne_missing(SEEDED))
    is_early = pl.col("timestamp") <= model.trained_until
    ids = events.select(_session.filter(is_early).unique()).to_series()
    if ids.is_empty() or not len(model.sessions):
        return events
    hashes = session_hashes(ids)
    trained = model.sessions.take(np.searchsorted(model.sessions, hashes), mode="clip") == hashes
    return events.remove(is_early & _session.is_in(ids.filter(trained).implode()))


def within_limits(rows: pl.DataFrame) -> pl.DataFrame:
    """Each visitor's first distinct events. Rows are in order of arrival, so later ones displace none."""
    return within_share(rows.filter(pl.col("event").is_first_distinct()))


def within_share(events: pl.DataFrame) -> pl.DataFrame:
    """Each visitor's first events."""
    return events.filter(pl.int_range(pl.len()).over(VISITOR) < VISITOR_EVENTS)


class Admission:
    """Judges all the keyed rows of some visitors, by what the model knows now and by the `new` rows."""

    def __init__(self, model: Model, new: pl.DataFrame) -> None:
        self._index, overview = model.index, model.index.overview
        self._seen = overview.seen
        self._is_young = overview.totals[COLUMN["views"]] + new["visitor"].n_unique() < ESTABLISHED
        self._has_catalog = 2 * len(model.catalog) > np.count_nonzero(self._seen)
        new = new.filter(~self._is_known(new))
        if self._has_catalog:  # Then browsers alone cannot make a product exist, however many they are.
            new = new.filter(self._is_listed(new) | _sku.is_null() | pl.col("by_shop"))
        self.awaited = new["key"].unique()
        """The keys of the unknown products and pages that the new rows speak for."""

    def known(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows that the model has counted, if it was given these."""
        rows = self._fair_share(rows)
        return rows.filter(self._is_known(rows))

    def admitted(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Those, and the rows of the awaited products and pages that now have enough support."""
        rows = self._fair_share(rows)
        votes = rows.filter(_key.is_in(self.awaited.implode()), _type != "remove")
        votes = votes.with_columns(listed=self._is_listed(votes))
        # Most new products of a large shop are seen once, and that one session is all there is to learn.
        is_vouched_for = pl.col("listed").any() & (not self._is_young)
        needed = pl.when(pl.col("by_shop").any()).then(SUPPORT).otherwise(BROWSER_SUPPORT)
        tally = votes.group_by("key").agg(enough=is_vouched_for | (pl.col("visitor").n_unique() >= needed))
        return rows.filter(self._is_known(rows) | _key.is_in(tally.filter("enough")["key"].implode()))

    def _fair_share(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A visitor counts for a product in one session, and only a few times in that."""
        is_first_session = _session == _session.first().over("visitor", "key")
        rows = rows.filter(_sku.is_null() | is_first_session)
        rows = rows.filter(pl.int_range(pl.len()).over("session_id", "key", "type") < REPEATS)
        if not self._is_young:
            return rows
        opens = pl.struct("visitor", "key").is_first_distinct() & _sku.is_not_null()
        places = rows.with_columns(opens=opens).with_columns(
            place=pl.col("opens").cum_sum().over("session_id")
        )
        return rows.filter(
            places.select(pl.col("place").first().over("session_id", "key")).to_series() <= YOUNG_PRODUCTS
        )

    def _is_listed(self, rows: pl.DataFrame) -> pl.Expr:
        return pl.lit(_each(rows["sku"], self._index.lists, pl.Boolean).fill_null(False))

    def _is_known(self, rows: pl.DataFrame) -> pl.Expr:
        ids = _each(rows["sku"], lambda sku: self._index.products.ids.get(sku, 0), pl.Int32)
        pages = _each(rows["url"], self._index.urls.ids.__contains__, pl.Boolean)
        return pl.lit(pl.Series(self._seen[ids.fill_null(0).to_numpy()]) | pages.fill_null(False))


def _each(column: pl.Series, function: Callable[[str], object], dtype: type[pl.DataType]) -> pl.Series:
    """The function of each value, called once for each distinct one."""
    values = column.drop_nulls().unique()
    results = pl.Series([function(value) for value in values.to_list()], dtype=dtype)
    return column.replace_strict(values, results, default=None, return_dtype=dtype)
