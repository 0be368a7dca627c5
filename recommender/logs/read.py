"""Reads log files and a catalog into memory."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from recommender.catalog import Catalog
from recommender.logs.columns import EVENTS
from recommender.logs.facts import with_facts
from recommender.logs.log import Log
from recommender.logs.order import in_order
from recommender.logs.reader import Dialect, Reader
from recommender.logs.visits import with_sessions
from recommender.progress import Progress, quiet

SAMPLE_ROWS = 100_000


def read_log(
    paths: Sequence[Path | str],
    catalog: Path | str | None = None,
    dialect: Dialect | None = None,
    progress: Progress = quiet,
) -> Log:
    """Bad rows are skipped and tallied. A file that cannot be understood at all is an `InputError`."""
    reader = Reader(dialect or Dialect())
    batches = [each.cast({pl.String: pl.Categorical}) for each in reader.events(paths, catalog, progress)]
    rows = pl.concat(batches, how="diagonal") if batches else EVENTS.to_frame()
    del batches
    listed = reader.catalog()
    products = with_facts(listed, rows) if "sku" in rows else listed
    check_groups(products)
    rows = with_sessions(rows)
    events = in_order(rows)
    reader.tally.merged = rows.height - events.height
    reader.tally.notes += _doubts(events.head(SAMPLE_ROWS), listed)
    return Log(events, products, reader.tally, reader.catalog_tally)


def check_groups(products: pl.DataFrame) -> None:
    Catalog().check_groups(dict(products.select("sku", "group_id").drop_nulls().iter_rows()))


def _doubts(events: pl.DataFrame, catalog: pl.DataFrame) -> list[str]:
    """Signs that a log was read as it is written, but not as it was meant."""
    doubts = []
    time = events["timestamp"]
    if events.height > 1 and ((time % 1_000_000 == 0) | (time % 3_600_000 == 0)).all():
        doubts.append("Every timestamp is rounded, so the order of events is unknown. Export exact times.")
    skus = events["sku"].drop_nulls().unique().cast(pl.String)
    unlisted = skus.filter(~skus.is_in(catalog["sku"].implode())).sort()
    if catalog.height and len(unlisted) * 2 > len(skus):
        doubts.append(
            f"Most products in the log, such as {unlisted[0]!r}, are not in the catalog, "
            f"which has SKUs such as {catalog['sku'][0]!r}. Ids are compared as text."
        )
    return doubts
