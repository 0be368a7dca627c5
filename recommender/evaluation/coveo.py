"""Reruns the published RecSys-Coveo experiment, and our defaults on the same test sessions."""

from dataclasses import replace

import polars as pl
from msgspec import Struct

from recommender.catalog import Catalog
from recommender.evaluation.ablation import NAME as NO_METADATA
from recommender.evaluation.baselines import POPULAR, RECENT
from recommender.evaluation.periods import GRAPH, RANKER, TEST, sample, session_times
from recommender.evaluation.report import Report
from recommender.evaluation.run import evaluate
from recommender.logs import Log
from recommender.model import Model
from recommender.progress import Progress, quiet
from recommender.recipe import PUBLISHED
from recommender.training import fit, train
from schemas.errors import InputError
from schemas.products import Product
from schemas.settings import Settings

FULL, DEFAULTS = "full", "firstview's defaults"
METRICS = ("hit@20", "recall@20", "ndcg@20")
FIGURES = {
    FULL: (0.590, 0.548, 0.478),
    NO_METADATA: (0.503, 0.465, 0.438),
    RECENT: (0.435, 0.398, 0.404),
    POPULAR: (0.003, 0.003, 0.001),
}
SIZES = {
    **{f"{period.name} sessions": period.sessions for period in (GRAPH, RANKER, TEST)},
    "catalog products": 14_314,
    "test sessions with a purchase": 748,
}
"""Both as published at github.com/ykutovaya/RecSys-Coveo."""

_FIRST_VIEWS = Settings(first_view_only=True)


class Rerun(Struct):
    sizes: dict[str, int]
    figures: dict[str, dict[str, float]]
    """Of the purchase task, by method."""
    notes: list[str]


def rerun(log: Log, progress: Progress = quiet) -> Rerun:
    times = session_times(log.events)
    graph, ranker, test = samples = [sample(log.events, times, period) for period in (GRAPH, RANKER, TEST)]
    for period, events in zip((GRAPH, RANKER, TEST), samples, strict=True):
        if events.is_empty():
            raise InputError(f"No session lies in the {period.name} period: this needs Coveo's log of 2019.")

    # The published catalog is the products of the graph sample. Any other is barred, even while on screen.
    allowed = _skus(graph)
    listed = log.catalog.filter(pl.col("sku").is_in(allowed))
    catalog = Catalog(Product(sku, available=sku in allowed) for sku in sorted(allowed | _skus(test)))
    full = fit(graph, ranker, listed, PUBLISHED, progress)
    bare = fit(graph, ranker, listed, replace(PUBLISHED, metadata=False), progress)
    published = _test(test, full, catalog, {NO_METADATA: bare}, progress)

    earlier = log.between(None, TEST.start).events.filter(pl.col("timestamp") < TEST.start)
    earlier = earlier.remove(pl.col("session_id").is_in(test["session_id"].unique().implode()))
    ours = train(Log(earlier, log.catalog), progress=progress)
    defaults = _test(test, ours, Catalog(ours.products()), {}, progress)

    summaries = {FULL: published.metrics, **published.baselines, DEFAULTS: defaults.metrics}
    figures = {
        method: {metric: summaries[method]["purchase"][metric] for metric in METRICS}
        for method in (*FIGURES, DEFAULTS)
    }
    sizes = [events["session_id"].n_unique() for events in samples]
    sizes += [len(allowed), int(published.metrics["purchase"]["cases"])]
    notes = [] if full.ranker else ["The ranker period had too few purchases, so `full` is the blend."]
    if listed.is_empty():
        notes.append("No product has metadata. Give sku_to_content.csv, as the published run did.")
    return Rerun(dict(zip(SIZES, sizes, strict=True)), figures, notes)


def _skus(events: pl.DataFrame) -> set[str]:
    return set(events["sku"].drop_nulls().unique())


def _test(
    events: pl.DataFrame, model: Model, catalog: Catalog, rivals: dict[str, Model], progress: Progress
) -> Report:
    report = evaluate(Log(events), model, catalog, _FIRST_VIEWS, rivals=rivals, progress=progress)
    if "purchase" not in report.metrics:
        raise InputError("No test session buys after its first view, so there is nothing to measure.")
    return report
