"""The strongest edge from the latest products in the three main graphs, and the evidence behind it."""

import numpy as np

from recommender.kernels import Array, kernel
from recommender.ranking.fusion import Candidates
from recommender.scored import id_of
from recommender.sources.spread import scratch

GRAPHS = ("next", "cart", "purchase")
SHRINK = 10.0
NAMES = [f"{graph}_{name}" for graph in GRAPHS for name in ("edge", "edge_sessions", "edge_total")]


def fill(candidates: Candidates, out: Array) -> None:
    visits = candidates.visits
    for at, name in enumerate(GRAPHS):
        if table := visits.index.graphs[name]:
            columns = out[3 * at : 3 * at + 3]
            _fill(
                candidates.offsets,
                candidates.rows,
                *visits.latest,
                table.heads,
                table.entries,
                scratch.slots,
                columns,
            )


@kernel
def _fill(
    offsets: Array,
    rows: Array,
    bounds: Array,
    latest: Array,
    heads: Array,
    entries: Array,
    slots: Array,
    out: Array,
) -> None:
    for session in range(len(offsets) - 1):
        for at in range(offsets[session], offsets[session + 1]):
            slots[rows[at]["product"]] = at + 1
        total = np.float32(0)
        for product in latest[bounds[session] : bounds[session + 1]]:
            if id_of(product) < len(heads):
                head = heads[id_of(product)]
                total = max(total, head["total"])
                for entry in entries[head["start"] : head["start"] + head["size"]]:
                    at, strength = slots[entry["column"]] - 1, entry["weight"] / (head["total"] + SHRINK)
                    if at >= 0 and not out[0, at] >= strength:
                        out[0, at], out[1, at] = strength, entry["sessions"]
        for at in range(offsets[session], offsets[session + 1]):
            slots[rows[at]["product"]] = 0
            out[2, at] = total
