"""The generated shop: its past to train on, and its future for visitors to act out."""

import time
from dataclasses import dataclass

import polars as pl

from recommender.generate import generate_shop
from recommender.logs import Log, iter_products, iter_sessions
from schemas.events import DAY_MS, Event
from schemas.products import Product

SESSIONS = 3000
PAST_DAYS = 56
FUTURE_DAYS = 14


@dataclass
class Shop:
    history: Log
    products: dict[str, Product]
    shopper: str
    """The user with the most repeat purchases, kept for whoever signs in at the storefront."""
    scripts: list[list[Event]]


def make_shop() -> Shop:
    today = time.time_ns() // 1_000_000 // DAY_MS * DAY_MS
    log = generate_shop(SESSIONS, days=PAST_DAYS + FUTURE_DAYS, start_ms=today - PAST_DAYS * DAY_MS)
    history = log.between(None, today)
    shopper = most_loyal(history)
    future = iter_sessions(log.between(today, None).events)
    return Shop(
        history,
        {product.sku: product for product in iter_products(log.catalog)},
        shopper,
        [script for script in future if script[0].user_id != shopper],
    )


def most_loyal(log: Log) -> str:
    """The user who bought the most products on several days each, and then the most often."""
    purchases = log.events.filter(pl.col("type") == "purchase", pl.col("user_id").is_not_null())
    repeats = (
        purchases.group_by(pl.col("user_id").cast(pl.String), "sku")
        .agg(days=(pl.col("timestamp") // DAY_MS).n_unique())
        .filter(pl.col("days") > 1)
    )
    users = repeats.group_by("user_id").agg(products=pl.len(), days=pl.sum("days"))
    return str(users.sort("products", "days", "user_id")["user_id"][-1])
