"""Fits a new ranker on live events, and tries it against the serving one on the latest of them."""

import numpy as np
import polars as pl
from msgspec import Struct

from recommender.index.trail import first_events
from recommender.model import Model
from recommender.ranking.ranker import Ranker
from recommender.training.examples import sample_lessons
from recommender.training.pipeline import VALIDATION_LESSONS, judge, train_ranker

HELD_BACK = 0.2
MIN_CASES = 100


class Verdict(Struct):
    text: str
    ranker: str | None = None
    """The new ranker's trees, if it is to serve."""
    extras: dict[str, bytes] = {}
    """Further files for the model, fitted on the same events."""


def contest(model: Model, events: pl.DataFrame, serving: Ranker | None, unseen: int) -> Verdict:
    """`model` has yet to learn `events`. The serving ranker was fitted on none of the last `unseen`."""
    starts = first_events(events)["row"]
    held_back = starts.filter(starts >= len(events) - min(unseen, HELD_BACK * len(events)))
    if held_back.is_empty():
        return Verdict("There were too few new sessions to judge a ranker on.")
    ranker = train_ranker(model, events[: held_back[0]])
    if ranker is None:
        return Verdict("No new ranker beat the blend.")
    lessons = sample_lessons(model, events[held_back[0] :], VALIDATION_LESSONS, np.random.default_rng(0))
    lessons = [lesson for lesson in lessons if lesson.cases]
    if sum(len(lesson.cases) for lesson in lessons) < MIN_CASES:
        return Verdict("There were too few new sessions to judge a ranker on.")
    new, old = judge(model, ranker, lessons), judge(model, serving, lessons)
    rival = "the serving one" if serving else "the blend"
    scores = f"On the held-back sessions a new ranker scored NDCG {new:.3f} and {rival} {old:.3f}"
    return Verdict(f"{scores}: promoted.", ranker.text) if new >= old else Verdict(f"{scores}: not promoted.")
