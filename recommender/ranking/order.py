"""The final order: a few of the session's own products, then the best of the rest."""

import numpy as np

from recommender.kernels import Array, kernel
from recommender.ranking.fusion import Candidates
from recommender.scored import anchor_of, id_of, pack, score_of, sort_best
from recommender.sources.spread import scratch
from schemas.events import SEARCH
from schemas.lists import CAUSES, LIST_LENGTH, NO_ANCHOR, Ranking

_SEEN, _POPULAR, _SEARCH = CAUSES.index("seen"), CAUSES.index("popular"), CAUSES.index("search")
_STEP = 1e-3


class Order:
    """Each session's candidates, best first, as positions in `candidates.rows` under the same offsets.

    With a `lead`, that many of the session's own products come first and its others last. A product that
    is moved takes a score that fits its place, so scores never rise down a list.
    """

    def __init__(self, candidates: Candidates, scores: Array) -> None:
        self.candidates = candidates
        recipe = candidates.recipe
        searched = np.array(
            [session.steps[-1][1] == SEARCH for session in candidates.visits.sessions], np.bool_
        )
        self.rows, self.scores, self._causes, self._anchors = _order(
            candidates.offsets,
            candidates.rows,
            scores,
            *candidates.proposals,
            recipe.terms,
            searched,
            -1 if recipe.lead is None else recipe.lead,
            scratch.slots,
        )

    def rankings(self, depth: int) -> list[Ranking]:
        visits, offsets = self.candidates.visits, self.candidates.offsets.tolist()
        names, products = visits.index.names, self.candidates.rows["product"][self.rows]
        causes, anchors = self._causes.tobytes(), self._anchors.tobytes()
        rankings = []
        for session, seen, start, end in zip(
            visits.sessions, visits.names, offsets, offsets[1:], strict=False
        ):
            kept = slice(start, min(end, start + depth))
            names[: len(seen)] = seen  # the stand-ins
            bought = list(dict.fromkeys(visits.index.product(step[2]) for step in session.purchases))
            scores = self.scores[kept].tolist()
            rankings.append(
                Ranking(names[products[kept]].tolist(), scores, causes[kept], anchors[kept], seen, bought)
            )
        return rankings


@kernel
def _order(
    offsets: Array,
    rows: Array,
    scores: Array,
    bounds: Array,
    proposals: Array,
    terms: Array,
    searched: Array,
    lead: int,
    slots: Array,
) -> tuple[Array, Array, Array, Array]:
    order, final = np.empty(len(rows), np.int64), np.empty(len(rows), np.float64)
    causes, anchors = np.empty(len(rows), np.uint8), np.empty(len(rows), np.uint8)
    for session in range(len(offsets) - 1):
        start, end = offsets[session], offsets[session + 1]
        best = order[start:end]
        for at in range(start, end):
            row = rows[at]
            slots[row["product"]] = at + 1
            best[at - start] = pack(scores[at], row["product"], row["position"])
        sort_best(best, len(best))
        own = 0
        if lead >= 0:
            for item in best.copy():
                if anchor_of(item) != NO_ANCHOR:
                    _move(best, id_of(item), own if own < lead else len(best) - 1, own >= lead)
                    own += 1
        found = np.minimum(terms["places"], bounds[:, session + 1] - bounds[:, session])
        place = min(LIST_LENGTH, len(best)) - found.sum()
        for source in range(len(terms)):
            # What was searched for just now leads the list; other reserved places are at its end.
            leads = searched[session] and terms[source]["cause"] == _SEARCH
            for rank in range(found[source]):
                item = proposals[bounds[source, session] + rank]
                if slots[id_of(item)]:
                    _move(best, id_of(item), rank if leads else max(place, 0), False)
                    row = rows[slots[id_of(item)] - 1]
                    row["source"], row["anchor"] = source, anchor_of(item)
                place += 1
        floor = np.inf
        for at in range(start, end):
            item = order[at]
            order[at], final[at] = slots[id_of(item)] - 1, score_of(item)
            slots[id_of(item)] = 0
            row = rows[order[at]]
            if row["position"] != NO_ANCHOR:
                causes[at], anchors[at] = _SEEN, NO_ANCHOR
                if at - start >= LIST_LENGTH:
                    final[at] = min(final[at], floor)
            else:
                causes[at], anchors[at] = (
                    terms[row["source"]]["cause"] if row["sources"] else _POPULAR,
                    row["anchor"],
                )
                floor = final[at]
        for at in range(end - 2, start - 1, -1):
            if final[at] < final[at + 1]:
                final[at] = final[at + 1] + _STEP
    return order, final, causes, anchors


@kernel
def _move(items: Array, id: int, place: int, down: bool) -> None:
    """Move an item up to a place, or down to it; one that is already beyond the place stays."""
    at = 0
    while id_of(items[at]) != id:
        at += 1
    item, step = items[at], 1 if down else -1
    while (place - at) * step > 0:
        items[at] = items[at + step]
        at += step
    items[at] = item
