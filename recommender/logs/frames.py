"""Converts between frames and the wire types."""

from collections.abc import Iterable, Iterator
from itertools import groupby, repeat
from operator import attrgetter
from typing import Any

import polars as pl

from recommender.logs.columns import CATALOG, EVENTS, VECTOR
from recommender.logs.order import in_order, one_row_a_sku
from schemas.events import Event
from schemas.products import Product

SLICE_ROWS = 20_000


def events_frame(events: Iterable[Event]) -> pl.DataFrame:
    return in_order(frame_of(list(events), EVENTS))


def catalog_frame(products: Iterable[Product]) -> pl.DataFrame:
    """A later product replaces an earlier one with the same SKU."""
    return one_row_a_sku(frame_of(list({product.sku: product for product in products}.values()), CATALOG))


def iter_events(events: pl.DataFrame) -> Iterator[Event]:
    """The rows in the order that they have."""
    for rows in events.iter_slices(SLICE_ROWS):
        yield from map(Event, *(_values(rows[name]) for name in EVENTS))


def iter_sessions(events: pl.DataFrame) -> Iterator[list[Event]]:
    for _, session in groupby(iter_events(events), attrgetter("session_id")):
        yield list(session)


def iter_products(catalog: pl.DataFrame) -> Iterator[Product]:
    for rows in catalog.iter_slices(SLICE_ROWS):
        yield from map(Product, *(_values(rows[name]) for name in CATALOG))


def frame_of(records: list[Any], schema: pl.Schema) -> pl.DataFrame:
    def column(name: str) -> list[Any]:
        values = map(attrgetter(name), records)
        return [value or None for value in values] if schema[name] in (pl.String, VECTOR) else list(values)

    return pl.DataFrame({name: column(name) for name in schema}, schema)


def _values(column: pl.Series) -> Iterable[Any]:
    if column.null_count() == len(column):
        return repeat(None, len(column))
    if column.dtype == VECTOR:
        return [tuple(vector) if vector else None for vector in column.to_list()]
    return column.to_list()
