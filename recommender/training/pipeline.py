"""Builds the index, fits a ranker, and keeps it only if it beats the blend."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import polars as pl
from xxhash import xxh3_64

from recommender.evaluation.metrics import quality
from recommender.index.trail import first_events, session_hashes
from recommender.logs import Log, iter_products
from recommender.model import Model
from recommender.progress import Progress, quiet
from recommender.ranking.ranker import Ranker
from recommender.recipe import DEFAULT, Recipe
from recommender.training.boosting import boost
from recommender.training.examples import Examples, examples_of, sample_lessons
from recommender.training.folds import FOLDS, folds_of, learn
from recommender.training.lessons import Lesson
from schemas.errors import InputError

LESSONS = 100_000
VALIDATION_LESSONS = 5_000
MIN_VALIDATION_CASES = 30


def train(log: Log, recipe: Recipe = DEFAULT, progress: Progress = quiet) -> Model:
    if log.events.is_empty():
        raise InputError("the log has no events to learn from")
    model = _start(log.events, log.catalog, recipe)
    model.ranker = train_ranker(model, log.events, progress)
    return _finish(model, log.events)


def fit(
    index_events: pl.DataFrame,
    ranker_events: pl.DataFrame,
    catalog: pl.DataFrame,
    recipe: Recipe,
    progress: Progress = quiet,
) -> Model:
    """Learn the index from one period and the ranker from another, with no validation."""
    model, random = _start(index_events, catalog, recipe), np.random.default_rng(0)
    model.apply(model.summarise(index_events))
    lessons = sample_lessons(model, ranker_events, LESSONS, random)
    model.ranker = boost(model, examples_of(model, lessons, random), progress)
    return _finish(model, pl.concat([index_events, ranker_events]))


def train_ranker(model: Model, events: pl.DataFrame, progress: Progress = quiet) -> Ranker | None:
    """Learn the events into the model, and return a ranker for it if one beats the blend.

    Each fold gives examples before the index learns it. The latest sessions give none, and judge the ranker.
    """
    random = np.random.default_rng(0)
    *earlier, last = folds_of(events)
    *latest, validation = folds_of(last, 3)
    examples: list[Examples] = []
    for number, fold in enumerate(progress([*earlier, pl.concat(latest)], "Learning from the log")):
        if number:
            examples += examples_of(
                model, sample_lessons(model, fold, LESSONS // (FOLDS - 1), random), random
            )
        learn(model, fold)
    lessons = [
        lesson for lesson in sample_lessons(model, validation, VALIDATION_LESSONS, random) if lesson.cases
    ]
    ranker = None
    if sum(len(lesson.cases) for lesson in lessons) >= MIN_VALIDATION_CASES:
        ranker = boost(model, examples, progress)
    if ranker is None:
        model.notes = [
            "Too few sessions had a second product to fit and judge a ranker: lists are the blend."
        ]
    else:
        blended, ranked = judge(model, None, lessons), judge(model, ranker, lessons)
        verdict = "it is kept" if ranked > blended else "lists are the blend"
        scores = f"the ranker scored NDCG {ranked:.3f} and the blend {blended:.3f}"
        model.notes = [f"On the latest sessions {scores}: {verdict}."]
        ranker = ranker if ranked > blended else None
    learn(model, validation)
    return ranker


def judge(model: Model, ranker: Ranker | None, lessons: Sequence[Lesson]) -> float:
    """The mean NDCG of the lessons' cases, had the model this ranker."""
    serving, model.ranker = model.ranker, ranker
    rankings = model.rank([lesson.session for lesson in lessons], depth=20)
    model.ranker = serving
    pairs = zip(lessons, rankings, strict=True)
    return float(
        np.mean([quality(case, ranking.products).ndcg for lesson, ranking in pairs for case in lesson.cases])
    )


def _start(events: pl.DataFrame, catalog: pl.DataFrame, recipe: Recipe) -> Model:
    model = Model(recipe)
    # Ids in the order of their names make ties break by SKU.
    logged = events["sku"].drop_nulls().unique().cast(pl.String)
    listed = catalog.select(pl.coalesce("group_id", "sku").cast(pl.String)).to_series()
    model.index.add_products(sorted(set(logged) - set(catalog["sku"]) | set(listed)))
    model.upsert(list(iter_products(catalog)), live=False)
    return model


def _finish(model: Model, events: pl.DataFrame) -> Model:
    model.sessions = np.sort(session_hashes(first_events(events)["session_id"]))
    model.trained_until = int(events["timestamp"].to_numpy().max(initial=0))
    digest = xxh3_64(model.sessions.tobytes())
    digest.update(model.index.popularity.counts.tobytes())
    digest.update(model.ranker.text.encode() if model.ranker else b"")
    model.name = f"{datetime.fromtimestamp(model.trained_until / 1000, UTC):%Y%m%d}-{digest.hexdigest()[:8]}"
    return model
