"""What the fairness term costs in accuracy, and how far it spreads exposure."""

from collections import Counter

import numpy as np

from benchmarks.bench import Bench
from recommender.catalog import Catalog
from recommender.evaluation.metrics import Scores
from recommender.evaluation.tasks import questions
from recommender.fairness import Exposure
from recommender.folder import read_products
from recommender.logs import iter_sessions
from recommender.model import Model
from recommender.rules import deliver

WEIGHTS = (0, 0.03, 0.1, 0.3, 1)
MOST_LISTS = 50_000


def run(bench: Bench) -> None:
    model, catalog = Model.load(bench.model_folder), Catalog(read_products(bench.model_folder))
    asked = [each for events in iter_sessions(bench.test.events) for each in questions(events, model.product)]
    asked = sorted(asked, key=lambda question: question.request.session.timestamp)[:MOST_LISTS]
    rankings = model.rank([question.request.session for question in asked])
    for weight in WEIGHTS:
        exposure, scores, times = Exposure(), Scores(), Counter(dict.fromkeys(catalog.offers, 0))
        for question, ranking in zip(asked, rankings, strict=True):
            shown = [catalog.product(item.sku) for item in deliver(exposure.spread(ranking, weight), catalog)]
            exposure.record(shown)
            times.update(shown)
            for case in question.cases:
                scores.add(case, shown)
        summary, counts = scores.summary(), np.sort(list(times.values()))
        for task, metric in (("purchase", "hit@20"), ("discovery", "hit@20"), ("next", "mrr@10")):
            if task in summary:
                bench.report(f"fairness {weight}: {task} {metric}", summary[task][metric])
        gini = 1 - (2 * counts.cumsum() - counts).sum() / (counts.sum() * len(counts))
        bench.report(f"fairness {weight}: Gini coefficient of exposure", gini)
        bench.report(f"fairness {weight}: products ever shown", 100 * (counts > 0).mean(), "%")
