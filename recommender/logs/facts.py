"""What an event log says about its products."""

import polars as pl

from recommender.logs.order import one_row_a_sku
from schemas.layouts import PRODUCT_FACTS


def with_facts(catalog: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Fill the catalog's gaps with the latest that the events say."""
    facts = []
    for name in (*PRODUCT_FACTS, "price"):
        if name not in events:
            continue
        known = events.lazy().filter(pl.col("sku").is_not_null(), pl.col(name).is_not_null())
        # A fact that only bought products have would tell the ranker its answer.
        if known.select((pl.col("type") == "view").any()).collect().item():
            latest = known.group_by("sku", name).agg(pl.col("timestamp").max()).sort("timestamp", name)
            facts.append(latest.unique("sku", keep="last").drop("timestamp").collect())
    if not facts:
        return catalog
    texts = [frame.cast({pl.Categorical: pl.String}) for frame in facts]
    return one_row_a_sku(pl.concat([*texts, catalog], how="diagonal"))
