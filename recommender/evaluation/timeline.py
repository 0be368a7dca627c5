"""Replays a log in time, so that a model can learn as it goes without seeing the future."""

from collections.abc import Iterable, Iterator
from heapq import heappop, heappush
from itertools import groupby

import polars as pl

from recommender.evaluation.tasks import Question
from recommender.model import Model
from recommender.refresh import Refresher


def refreshing(
    asked: Iterable[Question], events: pl.DataFrame, model: Model, every_ms: int
) -> Iterator[Iterator[Question]]:
    """Each period's questions, once the model has learnt all events before that period and no others."""
    refresher, learnt = Refresher(model), 0
    events = events.sort("timestamp", maintain_order=True)
    for period, due in groupby(_in_time_order(asked), lambda one: one.request.session.timestamp // every_ms):
        now = period * every_ms
        end = events["timestamp"].search_sorted(now, "left")
        refresher.learn(events[learnt:end], now)
        learnt = end
        yield due


def _in_time_order(asked: Iterable[Question]) -> Iterator[Question]:
    """Sessions come in order of their start, so only the questions of those under way must wait."""
    waiting: list[tuple[int, int, Question]] = []
    for number, question in enumerate(asked):
        session = question.request.session
        while waiting and waiting[0][0] < (session.first_event or 0):
            yield heappop(waiting)[2]
        heappush(waiting, (session.timestamp, number, question))
    while waiting:
        yield heappop(waiting)[2]
