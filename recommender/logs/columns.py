"""The columns of the two frames. They are the fields of `Event` and `Product`, in the same order."""

import polars as pl

from schemas.events import EVENT_TYPES

VECTOR = pl.List(pl.Float32)

EVENTS = pl.Schema(
    {
        "session_id": pl.String(),
        "timestamp": pl.Int64(),
        "type": pl.Enum(EVENT_TYPES),
        "sku": pl.String(),
        "user_id": pl.String(),
        "query": pl.String(),
        "query_vector": VECTOR,
        "url": pl.String(),
        "price": pl.Float64(),
        "quantity": pl.Float64(),
        "source": pl.String(),
    }
)
"""A log read from files holds the text columns as `Categorical`, which takes a tenth of the memory."""

CATALOG = pl.Schema(
    {
        "sku": pl.String(),
        "group_id": pl.String(),
        "title": pl.String(),
        "category": pl.String(),
        "brand": pl.String(),
        "price": pl.Float64(),
        "description_vector": VECTOR,
        "image_vector": VECTOR,
        "available": pl.Boolean(),
        "capacity": pl.Int64(),
    }
)


def complete(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """The frame with exactly the schema's columns, null where it had none."""
    absent = [pl.lit(None, dtype).alias(name) for name, dtype in schema.items() if name not in frame]
    return frame.with_columns(absent).select(schema.names()) if frame.height else schema.to_frame()


def occupied(events: pl.DataFrame) -> pl.DataFrame:
    """Without the empty columns, which would cost as much to move about as full ones."""
    return events.select(name for name in EVENTS if name in events and events[name].count())
