"""Turns a judge's counts into a report."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import pairwise

import polars as pl

from recommender.catalog import Catalog
from recommender.evaluation.intervals import intervals
from recommender.evaluation.judge import Judge
from recommender.evaluation.metrics import MODEL, Scores
from recommender.evaluation.report import Filter, Report
from recommender.evaluation.tasks import Task
from recommender.logs import Log
from recommender.model import Model
from recommender.ranking.fusion import FUNNEL
from schemas.events import DAY_MS


def report(log: Log, model: Model, catalog: Catalog, judge: Judge) -> Report:
    ours = judge.scores[MODEL]
    metrics = ours.summary()
    cases = {task: int(figures["cases"]) for task, figures in metrics.items()}
    others = {name: scores for name, scores in judge.scores.items() if name != MODEL}
    sessions = log.events["session_id"].n_unique()
    return Report(
        model=model.name,
        events=log.events.height,
        sessions=sessions,
        lists=judge.triggers.total(),
        unknown_target=judge.triggers["first_view"] - cases.get("purchase", 0),
        metrics=metrics,
        baselines={name: scores.summary() for name, scores in others.items()},
        intervals={task: intervals(task, ours, others) for task in metrics},
        daily_hits={task: {name: _hits(of, task) for name, of in judge.scores.items()} for task in metrics},
        retrieval=judge.tracer.summary(),
        filters=list(_filters(log, sessions, cases, judge)),
        catalog_size=len(catalog.offers),
        catalog_coverage=len(judge.shown & catalog.offers.keys()) / max(1, len(catalog.offers)),
        notes=list(_notes(log, model, cases)),
    )


def _hits(scores: Scores, task: Task) -> dict[str, float]:
    return {_date(day * DAY_MS): float(hits / cases) for day, (cases, hits, *_) in scores.daily(task).items()}


def _date(time: int) -> str:
    return datetime.fromtimestamp(time // 1000, UTC).date().isoformat()


def _filters(log: Log, sessions: int, cases: Mapping[Task, int], judge: Judge) -> Iterator[Filter]:
    tally = log.tally
    rows = {"read": tally.read, "valid": tally.kept + tally.merged, "distinct": tally.kept}
    views = log.events.lazy().filter(pl.col("type") == "view", pl.col("sku").is_not_null())
    left = judge.items + judge.removed.total()
    delivery = {"reached": left} | {
        f"rule: {name}": (left := left - count) for name, count in judge.removed.most_common()
    }
    chains = {
        "rows": rows | {"in the period": log.events.height} if tally.read else {},
        "sessions": {
            "all": sessions,
            "view a product": views.select(pl.col("session_id").n_unique()).collect().item(),
            "have bought nothing by then": judge.triggers["first_view"],
            "buy within 24 hours": cases.get("purchase", 0),
            "buy beyond the first view": cases.get("discovery", 0),
        },
        "lists": {"all": judge.triggers.total(), "followed by a new product": cases.get("next", 0)},
        "candidates": dict(zip(FUNNEL, judge.funnel.tolist(), strict=True)),
        "delivered": delivery,
    }
    for of, counts in chains.items():
        for (_, before), (name, after) in pairwise(counts.items()):
            yield Filter(of, name, before, after)


def _notes(log: Log, model: Model, cases: Mapping[Task, int]) -> Iterator[str]:
    if not cases:
        yield "Nothing can be measured: no session has a view followed by a purchase or another product."
    elif "purchase" not in cases:
        yield "No session buys after its first view, so `purchase` and `discovery` cannot be measured."
    if model.ranker is None:
        yield "The model has no ranker, so its lists are the blend."
    if model.catalog and model.recipe.metadata:
        yield (
            "The catalog is an undated snapshot: it may hold products and facts from after these sessions. "
            "--ablation shows what the model does without its metadata."
        )
    if log.events["timestamp"][0] + DAY_MS < model.trained_until:
        yield (
            f"The model learnt from events up to {_date(model.trained_until)}, after this log begins. "
            "It knows the future of some sessions, so expect less from it live."
        )
