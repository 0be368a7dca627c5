"""Reads log files and a catalog."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from recommender.logs.columns import CATALOG, EVENTS
from recommender.logs.log import Log
from recommender.logs.order import in_order, one_row_a_sku
from recommender.logs.tally import Tally
from recommender.progress import Progress, quiet


def read_log(
    paths: Sequence[Path | str], catalog: Path | str | None = None, progress: Progress = quiet
) -> Log:
    rows = pl.concat([_read(path, EVENTS) for path in progress(paths, "Reading")], how="diagonal")
    events = in_order(rows.cast({pl.String: pl.Categorical}))
    products = one_row_a_sku(_read(catalog, CATALOG)) if catalog else CATALOG.to_frame()
    return Log(events, products, Tally(rows.height, rows.height - events.height))


def _read(path: Path | str, schema: pl.Schema) -> pl.DataFrame:
    rows = pl.read_csv(path, infer_schema=False)
    return rows.select(pl.col(name).cast(schema[name]) for name in schema if name in rows)
