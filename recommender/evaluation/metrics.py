"""How well lists answer their cases."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recommender.evaluation.tasks import TASKS, Case, Task
from schemas.events import DAY_MS
from schemas.lists import LIST_LENGTH

CUTOFFS: dict[Task, int] = {"purchase": 20, "discovery": 20, "next": 10}
MODEL = "model"
"""What a report calls the method under test."""

Summary = dict[Task, dict[str, float]]

_GAINS = [1 / math.log2(1 + rank) for rank in range(1, LIST_LENGTH + 1)]
_IDEALS = [0.0, *accumulate(_GAINS)]


class Quality(NamedTuple):
    hit: float
    recall: float
    ndcg: float
    mrr: float


MISS = Quality(0.0, 0.0, 0.0, 0.0)


def metric_names(task: Task) -> list[str]:
    return [f"{metric}@{CUTOFFS[task]}" for metric in Quality._fields]


def quality(case: Case, products: Sequence[str]) -> Quality:
    """Judge distinct products, best first. Only as many count as a visitor is shown."""
    shown, targets = products[:LIST_LENGTH], case.targets
    if targets.isdisjoint(shown):
        return MISS
    cutoff = CUTOFFS[case.task]
    places = [place for place, product in enumerate(case.strike(shown)[:cutoff]) if product in targets]
    if not places:
        return MISS
    gain = sum([_GAINS[place] for place in places])
    ideal = _IDEALS[min(cutoff, len(targets))]
    return Quality(1.0, len(places) / len(targets), gain / ideal, 1 / (1 + places[0]))


class Scores:
    """One method's results, kept by UTC day so that they can be resampled. Memory grows with days alone."""

    def __init__(self) -> None:
        self._counts: dict[Task, dict[int, Counter[Quality]]] = {task: defaultdict(Counter) for task in TASKS}

    def add(self, case: Case, products: Sequence[str]) -> Quality:
        """Judge a list, and count the result."""
        result = quality(case, products)
        self._counts[case.task][case.timestamp // DAY_MS][result] += 1
        return result

    def daily(self, task: Task) -> dict[int, NDArray[np.float64]]:
        """For each day in order: its number of cases, then the sum of each metric."""
        return {
            day: np.array(list(counts.values())) @ np.array([(1.0, *result) for result in counts])
            for day, counts in sorted(self._counts[task].items())
        }

    def summary(self) -> Summary:
        """Such as `{"next": {"cases": 80, "hit@10": 0.4, ...}}`. A task with no case is left out."""
        figures: Summary = {}
        for task in TASKS:
            if days := self.daily(task):
                cases, *sums = np.sum(list(days.values()), axis=0).tolist()
                means = zip(metric_names(task), sums, strict=True)
                figures[task] = {"cases": int(cases)} | {name: total / cases for name, total in means}
        return figures
