"""The normal form of events and catalogs, which the order of rows in a file does not change."""

from collections.abc import Iterator

import polars as pl

from recommender.logs.columns import CATALOG, EVENTS, complete, occupied

SLICE_ROWS = 1_000_000
"""Sorting whole sessions a slice at a time keeps time linear and the working memory small."""


def in_order(events: pl.DataFrame) -> pl.DataFrame:
    """Merge duplicates, and sort sessions by first time and id, and a session's rows by time."""
    if events.is_empty():
        return EVENTS.to_frame()
    events = occupied(events)
    slices = (events[part["row"]].with_columns(part["session"]) for part in _session_slices(events))
    return complete(pl.concat(distinct(rows, "session", "timestamp") for rows in slices), EVENTS)


def one_row_a_sku(products: pl.DataFrame) -> pl.DataFrame:
    """Sort by SKU. Where a SKU has several rows, each field takes its last value."""
    if products.height and products["sku"].n_unique() < products.height:
        products = products.group_by("sku").agg(pl.all().drop_nulls().last())
    return complete(products, CATALOG).with_columns(pl.col("available").fill_null(True)).sort("sku")


def slices_by(rows: pl.DataFrame, key: str) -> Iterator[pl.DataFrame]:
    """Slices of rows sorted by `key`, which never part rows with the same value."""
    start = 0
    while start < rows.height:
        end = rows[key].search_sorted(rows[key][min(start + SLICE_ROWS, rows.height) - 1], "right")
        yield rows[start:end]
        start = end


def _session_slices(events: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Row numbers with their session's place in the order, cut between sessions."""
    sessions = (
        events.group_by("session_id")
        .agg(pl.col("timestamp").min())
        .sort("timestamp", "session_id")
        .select("session_id", session=pl.int_range(pl.len(), dtype=pl.UInt32))
    )
    rows = (
        events.lazy()
        .select("session_id")
        .with_row_index("row")
        .join(sessions.lazy(), on="session_id")
        .select("row", "session")
        .collect()
        .sort("session")
    )
    return slices_by(rows, "session")


def distinct(events: pl.DataFrame, *block: str) -> pl.DataFrame:
    """Sort by the columns that tell blocks apart, and merge the duplicates within each block."""
    place, run = [*block, "type"], pl.col("run")
    events = events.sort(place)
    events = events.with_columns(
        run=pl.any_horizontal(pl.col(place).ne_missing(pl.col(place).shift())).cum_sum()
    )
    tied = run.eq_missing(run.shift(1)) | run.eq_missing(run.shift(-1))
    events = events.select(*(name for name in EVENTS if name in events), run, tied=tied)
    ties = events.filter("tied")
    if ties.height:
        events = events.filter(~pl.col("tied")).merge_sorted(_merged(ties), "run")
    return events.drop("run", "tied")


def _merged(ties: pl.DataFrame) -> pl.DataFrame:
    """Merge the rows that a session would count once: same product, same search or same page."""
    rows = complete(ties, EVENTS).with_columns(ties["run"], ties["tied"])
    is_page = (pl.col("type") == "page") | pl.col("sku").is_null()
    key = ["run", "sku", "query", "page", "query_vector"]
    return (
        rows.with_columns(page=pl.when(is_page).then("url"))
        .group_by(key)
        .agg(
            pl.col("tied", "session_id", "timestamp", "type").first(),
            pl.col("url", "user_id", "price", "quantity", "source").max(),
        )
        .sort(key)
        .select(ties.columns)
        .cast(ties.schema)
    )
