"""Events as the arrays that an index learns from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

from recommender.index.relation import user_key
from recommender.kernels import Array
from schemas.events import PAGE, SEARCH

MAX_EVENTS = 300
"""Only this many of a session's first products and pages teach anything, so a crawler teaches little."""


@dataclass(frozen=True)
class Trail:
    products: list[str]
    urls: list[str]
    users: list[str]
    # For each event. `product` and `url` are positions in the lists above, or -1.
    session: Array
    time: Array
    kind: Array
    block: Array
    """How many product blocks the trail has had so far."""
    product: Array
    url: Array
    # For each session.
    user: Array
    owner: Array
    start: Array
    sign: Array
    """1 for a session to learn, -1 for one to unlearn."""

    def distinct(self, chosen: Array) -> tuple[Array, Array]:
        """The distinct pairs of session and product among the chosen events."""
        chosen = chosen & (self.product >= 0)
        pairs = (
            pl.Series((self.session[chosen].astype(np.int64) << 32) | self.product[chosen]).unique().sort()
        )
        return pairs.to_numpy() >> 32, pairs.to_numpy() & 0xFFFFFFFF


def session_hashes(ids: pl.Series) -> Array:
    return np.fromiter((xxh3_64_intdigest(id.encode()) for id in ids.cast(pl.String)), np.uint64, len(ids))


def first_events(events: pl.DataFrame) -> pl.DataFrame:
    """Each session's id, first timestamp and first row."""
    session = pl.col("session_id").to_physical()
    return (
        events.select("session_id", "timestamp")
        .with_row_index("row")
        .filter(session.ne_missing(session.shift()))
    )


def trail_of(events: pl.DataFrame, counted: pl.DataFrame, product_of: Callable[[str], str]) -> Trail:
    kind, sku, url = pl.col("type").to_physical(), pl.col("sku"), pl.col("url")
    is_product, is_page = (kind < SEARCH) & (sku != ""), (kind == PAGE) & (url != "")
    frame = pl.concat(
        [
            part.select(
                pl.col("session_id").cast(pl.Categorical),
                pl.col("user_id").cast(pl.Categorical),
                "timestamp",
                kind=kind.cast(pl.Int8),
                sku=pl.when(is_product).then(sku.cast(pl.Categorical)),
                url=pl.when(is_page).then(url.cast(pl.Categorical)),
                sign=pl.lit(sign, pl.Int8),
            )
            for part, sign in ((counted, -1), (events, 1))
        ]
    ).filter(sku.is_not_null() | url.is_not_null())
    opens = pl.col("session_id").to_physical().diff().ne_missing(0) | pl.col("sign").diff().ne_missing(0)
    position = pl.int_range(pl.len())
    frame = frame.with_columns(opens=opens)
    frame = frame.filter(position - pl.when("opens").then(position).forward_fill() < MAX_EVENTS)
    first = frame.filter("opens")
    products, product = _number(frame["sku"], product_of)
    urls, url_numbers = _number(frame["url"], str)
    users, user = _number(frame["user_id"], user_key)
    session = frame["opens"].cum_sum().cast(pl.Int32).to_numpy() - 1
    time = frame["timestamp"].to_numpy(writable=True)
    at = np.flatnonzero(product >= 0)
    opens_block = np.zeros(len(frame), np.int32)
    opens_block[at] = (np.diff(session[at], prepend=-1) != 0) | (np.diff(time[at], prepend=-1) != 0)
    return Trail(
        products,
        urls,
        users,
        session,
        time,
        frame["kind"].to_numpy(),
        opens_block.cumsum(dtype=np.int32),
        product,
        url_numbers,
        _only(user, frame["opens"].arg_true().to_numpy()),
        session_hashes(first["session_id"]),
        first["timestamp"].to_numpy(),
        first["sign"].to_numpy().astype(np.int32),
    )


def _only(numbers: Array, starts: Array) -> Array:
    """Each session's one number that is not -1; or -1 if it has none, or two."""
    highest = np.maximum.reduceat(numbers, starts)
    lowest = np.minimum.reduceat(np.where(numbers < 0, len(numbers), numbers), starts)
    return np.where(highest == lowest, highest, -1)


def _number(column: pl.Series, name_of: Callable[[str], str]) -> tuple[list[str], Array]:
    """The column's sorted names, and each row's position among them."""
    values = column.drop_nulls().unique()
    names = [name_of(value) for value in values.cast(pl.String)]
    positions = {name: at for at, name in enumerate(sorted(set(names)))}
    numbers = column.to_physical().replace_strict(
        values.to_physical(), pl.Series([positions[name] for name in names], dtype=pl.Int32), default=-1
    )
    return list(positions), numbers.cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
