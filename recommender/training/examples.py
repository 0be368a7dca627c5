"""Lessons as rows of features, from a model that has not yet learnt their sessions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from recommender.index.trail import first_events
from recommender.kernels import Array
from recommender.logs import iter_sessions
from recommender.model import BATCH_SIZE, Model
from recommender.training.lessons import BOUGHT, CARTED, MAX_EVENTS, Lesson, lessons_of
from schemas.lists import NO_ANCHOR

HARD_ROWS, OTHER_ROWS = 14, 14
"""Of the candidates that nothing came of, we keep the blend's best, and a sample of the rest."""


class Examples(NamedTuple):
    features: Array
    """A row for each example."""
    labels: Array
    stands_for: Array
    sizes: Array
    """How many examples each group has. A ranker compares examples within a group."""
    numbers: Array
    """For each group, its lesson's number."""

    def of_groups(self, chosen: Array) -> "Examples":
        if chosen.all():
            return self
        rows = chosen.repeat(self.sizes)
        by_row = self.features[rows], self.labels[rows], self.stands_for[rows]
        return Examples(*by_row, self.sizes[chosen], self.numbers[chosen])


def sample_lessons(
    model: Model, events: pl.DataFrame, count: int, random: np.random.Generator
) -> list[Lesson]:
    """About `count` lessons. Wishes are rare, so the first views that led to one are sampled more densely."""
    first_view_only = model.recipe.first_view_only
    wishes, outcome = (["purchase"], BOUGHT) if first_view_only else (["cart", "purchase"], CARTED | BOUGHT)
    rows = first_events(events)["row"].to_numpy()
    sizes = np.diff(rows, append=len(events))
    luck = random.random(len(rows))

    def per_session(flags: pl.Series) -> Array:
        return np.add.reduceat(flags.to_numpy(), rows, dtype=np.int64)

    def draw(lessons: Array, wanted: float) -> list[Lesson]:
        chosen = (lessons > 0) & (luck * lessons.sum() < wanted)
        sessions = iter_sessions(events.filter(chosen.repeat(sizes)))
        return [lesson for each in sessions for lesson in lessons_of(each, model.product)]

    def sells(lesson: Lesson) -> bool:
        return lesson.first_view and any(label & outcome for label in lesson.labels.values())

    wished = per_session(events["type"].is_in(wishes)) > 0
    selling = list(filter(sells, draw(wished, count if first_view_only else count / 8)))
    if first_view_only:
        return selling
    steps = per_session(events["sku"].is_not_null()).clip(1, MAX_EVENTS) - 1
    return selling + [lesson for lesson in draw(steps, count) if not sells(lesson)]


def examples_of(model: Model, lessons: Sequence[Lesson], random: np.random.Generator) -> list[Examples]:
    chunks = (lessons[at : at + BATCH_SIZE] for at in range(0, len(lessons), BATCH_SIZE))
    return [_examples(model, chunk, random) for chunk in chunks]


def _examples(model: Model, lessons: Sequence[Lesson], random: np.random.Generator) -> Examples:
    batch = model.score([lesson.session for lesson in lessons])
    rows, offsets, ids = batch.candidates.rows, batch.candidates.offsets, model.index.products.ids
    labels = np.zeros(len(rows), np.uint8)
    for lesson, seen, start, end in zip(
        lessons, batch.candidates.visits.names, offsets, offsets[1:], strict=False
    ):
        stand_ins = {name: position for position, name in enumerate(seen)}
        by_id = {ids.get(name) or stand_ins.get(name): label for name, label in lesson.labels.items()}
        labels[start:end] = [by_id.get(id, 0) for id in rows["product"][start:end].tolist()]
    groups, stands_for = 2 * rows["session"].astype(np.int64), np.ones(len(rows), np.float32)
    if not model.recipe.first_view_only:
        # The session's own products lead the list, so they compete only with each other.
        groups += rows["position"] == NO_ANCHOR
        is_deep = np.arange(len(rows)) - offsets[rows["session"]] >= HARD_ROWS
        stands_for[is_deep & (labels == 0)] = max((model.recipe.candidates - HARD_ROWS) / OTHER_ROWS, 1)
    kept = random.random(len(rows)) * stands_for < 1
    kept &= np.isin(groups, groups[labels > 0])
    kept &= np.isin(
        groups, groups[kept][1:][np.diff(groups[kept]) == 0]
    )  # One example alone teaches nothing.
    groups, sizes = np.unique(groups[kept], return_counts=True)
    numbers = np.array([lesson.number for lesson in lessons])[groups // 2]
    return Examples(batch.features.T[kept], labels[kept], stands_for[kept], sizes, numbers)
