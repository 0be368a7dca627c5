"""Lessons as rows of features, from a model that has not yet learnt their sessions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from recommender.index.trail import first_events
from recommender.kernels import Array
from recommender.logs import iter_sessions
from recommender.model import BATCH_SIZE, Model
from recommender.training.lessons import BOUGHT, Lesson, lessons_of
from schemas.lists import NO_ANCHOR

HARD_ROWS, OTHER_ROWS = 20, 20
"""Of the candidates that nothing came of, we keep the blend's best, and a sample of the rest."""


@dataclass
class Examples:
    features: Array
    """A row for each example."""
    labels: Array
    sizes: Array
    """How many examples each group has. A ranker compares examples within a group."""
    first_view: Array
    """For each group."""


def sample_lessons(
    model: Model, events: pl.DataFrame, count: int, random: np.random.Generator
) -> list[Lesson]:
    """About `count` lessons. Purchases are rare, so first views that led to one are taken first."""
    rows = first_events(events)["row"].to_numpy()
    sizes = np.diff(rows, append=len(events))
    session = np.arange(len(rows)).repeat(sizes)
    buys = np.bincount(session, (events["type"] == "purchase").to_numpy(), len(rows)) > 0
    steps = np.bincount(session, events["sku"].is_not_null().to_numpy(), len(rows)).clip(1, 100) - 1

    def draw(chosen: Array) -> list[Lesson]:
        sessions = iter_sessions(events.filter(chosen[session]))
        return [lesson for each in sessions for lesson in lessons_of(each, model.product)]

    def sells(lesson: Lesson) -> bool:
        return lesson.first_view and any(label & BOUGHT for label in lesson.labels.values())

    luck = random.random(len(rows))
    if model.recipe.first_view_only:
        return list(filter(sells, draw(buys & (luck * buys.sum() < count))))
    lessons = list(filter(sells, draw(buys & (luck * buys.sum() < count / 8))))
    return lessons + [each for each in draw((steps > 0) & (luck * steps.sum() < count)) if not sells(each)]


def examples_of(model: Model, lessons: Sequence[Lesson], random: np.random.Generator) -> list[Examples]:
    chunks = (lessons[at : at + BATCH_SIZE] for at in range(0, len(lessons), BATCH_SIZE))
    return [_examples(model, chunk, random) for chunk in chunks]


def _examples(model: Model, lessons: Sequence[Lesson], random: np.random.Generator) -> Examples:
    batch = model.score([lesson.session for lesson in lessons])
    rows, offsets, ids = batch.candidates.rows, batch.candidates.offsets, model.index.products.ids
    labels = np.zeros(len(rows), np.uint8)
    for lesson, start, end in zip(lessons, offsets, offsets[1:], strict=False):
        by_id = {ids.get(name): label for name, label in lesson.labels.items()}
        labels[start:end] = [by_id.get(id, 0) for id in rows["product"][start:end].tolist()]
    groups = 2 * rows["session"].astype(np.int64)
    if model.recipe.first_view_only:
        labels &= BOUGHT
        kept = np.ones(len(rows), np.bool_)
    else:
        # The session's own products lead the list, so they compete only with each other.
        groups += rows["position"] == NO_ANCHOR
        depth = np.arange(len(rows)) - offsets[rows["session"]]
        share = OTHER_ROWS / max(model.recipe.candidates - HARD_ROWS, 1)
        kept = (labels > 0) | (depth < HARD_ROWS) | (random.random(len(rows)) < share)
    # A group whose labels are all alike teaches nothing.
    kept &= np.isin(groups, groups[1:][(np.diff(groups) == 0) & (np.diff(labels) != 0)])
    numbers, sizes = np.unique(groups[kept], return_counts=True)
    first_view = np.array([lesson.first_view for lesson in lessons])[numbers // 2]
    return Examples(batch.features.T[kept], labels[kept], sizes, first_view)
