"""A tiny made-up shop that reaches every kernel of serving, so that no visitor waits for a compiler."""

from typing import TYPE_CHECKING

import numpy as np

from recommender.index.delta import Delta, Links
from recommender.index.popularity import COUNTS
from recommender.index.table import edges_of
from recommender.ranking.ranker import mix
from recommender.ranking.trees import warm_trees
from schemas.events import PAGE, SEARCH, VIEW
from schemas.products import Product
from schemas.sessions import Session

if TYPE_CHECKING:
    from recommender.model import Model

_VECTOR = (1.0, 0.0)
VISIT = Session([(1, VIEW, "a"), (2, SEARCH, "hat")], [(0, PAGE, "/")], search=(2, (), "hat"), first_event=0)


def exercise(model: "Model") -> None:
    model.upsert([Product(sku, None, "hat", "hats", "brand", 1.0, _VECTOR, _VECTOR) for sku in "ab"])
    edges, owner = edges_of([0], [1], 1.0).tobytes(), np.ones(1, np.uint64).tobytes()
    graphs = {r.name: Links(None if r.key == "product" else ["/"], edges) for r in model.recipe.relations}
    model.apply(
        Delta(0, 1, ["a", "b"], graphs, np.ones((2, len(COUNTS)), np.float32).tobytes(), edges, owner, owner)
    )
    model.explain([VISIT, Session(VISIT.steps, search=(2, _VECTOR, ""))])
    batch = model.score([VISIT])
    scores, candidates = warm_trees(batch.features), batch.candidates
    mix(candidates.offsets, candidates.rows, candidates.visits.first_views, scores, scores)
