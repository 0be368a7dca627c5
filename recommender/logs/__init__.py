"""Reads any shop's export into two frames of one normal form: events and a catalog."""

from recommender.logs.columns import CATALOG, EVENTS
from recommender.logs.frames import (
    catalog_frame,
    events_frame,
    iter_events,
    iter_products,
    iter_sessions,
)
from recommender.logs.log import Log
from recommender.logs.order import in_order
from recommender.logs.read import read_log
from recommender.logs.reader import Dialect
from recommender.logs.stream import by_time

__all__ = [
    "CATALOG",
    "EVENTS",
    "Dialect",
    "Log",
    "by_time",
    "catalog_frame",
    "events_frame",
    "in_order",
    "iter_events",
    "iter_products",
    "iter_sessions",
    "read_log",
]
