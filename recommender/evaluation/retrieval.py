"""Follows each case's targets through the engine: who proposed them, and where they were lost."""

from collections import Counter
from collections.abc import Container, Sequence

from recommender.evaluation.report import Contribution, Misses, Retrieval
from recommender.evaluation.tasks import TASKS, Case, Task
from recommender.model import Model
from recommender.ranking.fusion import Candidates
from schemas.lists import LIST_LENGTH, Ranking

FILLER = "popular filler"
NOT_IN_CATALOG, NOT_RETRIEVED, REMOVED, TOO_LOW = range(4)  # The fields of `Misses`.


class Tracer:
    def __init__(self, model: Model, barred: Container[str]) -> None:
        self._model, self._barred = model, barred
        self._sources = [*(source.name for source in model.recipe.sources), FILLER]
        self._proposers: dict[Task, Counter[int]] = {task: Counter() for task in TASKS}
        """How many cases had their targets from each set of sources, written as a bit for each."""
        self._misses = {task: [0] * len(Misses.__struct_fields__) for task in TASKS}

    def add(
        self, case: Case, candidates: Candidates, at: int, ranking: Ranking, shown: Sequence[str], hit: bool
    ) -> None:
        """Trace a case of the session at that position in a batch."""
        rows = candidates.rows[candidates.offsets[at] : candidates.offsets[at + 1]]
        ids, known = rows["product"].tolist(), self._model.index.products.ids
        proposers, furthest = 0, NOT_IN_CATALOG
        for target in case.targets:
            # A product that the model does not know goes by its position among the session's own.
            id = known.get(target, ranking.seen.index(target) if target in ranking.seen else -1)
            reached = NOT_IN_CATALOG if id < 0 else NOT_RETRIEVED
            if id in ids:
                proposers |= int(rows["sources"][ids.index(id)]) or 1 << len(self._sources) - 1
                reached = (
                    REMOVED if target not in shown and target in ranking.products[:LIST_LENGTH] else TOO_LOW
                )
            if id >= 0 and (target in self._barred or target in ranking.bought):
                reached = REMOVED
            furthest = max(furthest, reached)
        self._proposers[case.task][proposers] += 1
        self._misses[case.task][furthest] += not hit

    def summary(self) -> dict[Task, Retrieval]:
        return {task: self._retrieval(task) for task in TASKS if self._proposers[task]}

    def _retrieval(self, task: Task) -> Retrieval:
        counts = self._proposers[task]
        cases = counts.total()
        sources = {
            name: Contribution(
                sum(count for bits, count in counts.items() if bits >> bit & 1) / cases,
                counts[1 << bit] / cases,
            )
            for bit, name in enumerate(self._sources)
        }
        return Retrieval(1 - counts[0] / cases, Misses(*self._misses[task]), sources)
