"""Merges the sources' proposals into one set of candidates, by reciprocal rank."""

from dataclasses import dataclass

import numpy as np

from recommender.kernels import Array, kernel
from recommender.recipe import Recipe
from recommender.scored import Scored, anchor_of, id_of, pack, score_of, sort_best
from recommender.sources.spread import scratch
from recommender.visits import Visits
from schemas.lists import NO_ANCHOR

RANK_OFFSET = 60
FUNNEL = ("proposed", "distinct", "not bought", "available", "best by rank fusion", "filled with popular")

CANDIDATE = np.dtype(
    [
        ("product", "<u4"),
        ("session", "<u4"),
        ("blend", "<f4"),
        ("sources", "<u4"),  # a bit for each source that proposed it; none for a filler
        ("claim", "<f4"),  # how strongly `source` proposed it
        ("source", "<u1"),
        ("anchor", "<u1"),
        ("position", "<u1"),  # among the session's own products, or NO_ANCHOR
        ("spare", "<u1"),
    ]
)


@dataclass(frozen=True)
class Candidates:
    visits: Visits
    recipe: Recipe
    proposals: Scored
    """Every source's, one after another: `offsets` has a row for each source."""
    offsets: Array
    rows: Array
    """Session `s` owns `rows[offsets[s] : offsets[s + 1]]`, in the order of the blend."""
    funnel: Array


def fuse(visits: Visits, recipe: Recipe) -> Candidates:
    sources, limit = recipe.sources, recipe.candidates
    for source in sources:
        visits.proposed[source.name] = source.propose(visits)
    found = [visits.proposed[source.name] for source in sources]
    bounds = np.array([each.offsets for each in found])
    bounds[1:] += bounds[:-1, -1:].cumsum(axis=0)
    proposals = Scored(bounds, np.concatenate([each.items for each in found]))
    offsets, rows, funnel = _fuse(
        *proposals,
        recipe.terms,
        visits.offsets,
        visits.seen,
        visits.index.stock.sold_out,
        visits.index.overview.best("views", 2 * limit),
        limit,
        scratch.slots,
    )
    return Candidates(visits, recipe, proposals, offsets, rows, funnel)


@kernel
def _fuse(
    bounds: Array,
    items: Array,
    terms: Array,
    seen_offsets: Array,
    all_seen: Array,
    sold_out: Array,
    fillers: Array,
    limit: int,
    slots: Array,
) -> tuple[Array, Array, Array]:
    sessions, quotas, votes = len(seen_offsets) - 1, terms["quota"], terms["vote"]
    offsets, rows = np.zeros(sessions + 1, np.int64), np.empty(sessions * limit, CANDIDATE)
    funnel = np.zeros((sessions, len(FUNNEL)), np.int64)
    pool = np.empty(1 + quotas.sum() + len(fillers) + NO_ANCHOR, CANDIDATE)
    order = np.empty(len(pool), np.int64)
    for session in range(sessions):
        seen = all_seen[seen_offsets[session] : seen_offsets[session + 1]]
        size = 1  # slot 0 means none
        for source in range(len(quotas)):
            start = bounds[source, session]
            for rank in range(min(quotas[source], bounds[source, session + 1] - start)):
                item = items[start + rank]
                if not slots[id_of(item)]:
                    _enter(pool[size], id_of(item), session)
                    slots[id_of(item)] = size
                    size += 1
                row, claim = pool[slots[id_of(item)]], votes[source] / np.float32(RANK_OFFSET + 1 + rank)
                row["blend"] += claim
                row["sources"] |= 1 << source
                if claim > row["claim"]:
                    row["claim"], row["source"], row["anchor"] = claim, source, anchor_of(item)
                funnel[session, 0] += 1
        for position in range(len(seen)):
            pool[slots[seen[position]["product"]]]["position"] = position

        kept = 0
        for slot in range(1, size):
            row = pool[slot]
            is_own = row["position"] != NO_ANCHOR
            if is_own and seen[row["position"]]["bought"]:
                continue
            funnel[session, 2] += 1
            if not sold_out[row["product"]]:
                # The session's own products come first, latest first, so that no cut drops them.
                order[kept] = pack(
                    1 + 1 / (1 + row["position"]) if is_own else row["blend"], row["product"], 0
                )
                kept += 1
        sort_best(order[:kept], limit)
        end = offsets[session]
        for item in order[: min(kept, limit)]:
            rows[end] = pool[slots[id_of(item)]]
            rows[end]["blend"] = score_of(item)
            end += 1
        funnel[session, 1], funnel[session, 3], funnel[session, 4] = size - 1, kept, min(kept, limit)

        for product in seen:
            slots[product["product"]] = 1
        for item in fillers:
            if end - offsets[session] == limit:
                break
            if not slots[id_of(item)]:
                _enter(rows[end], id_of(item), session)
                rows[end]["blend"] = 1e-3 / (1 + end - offsets[session])
                end += 1
        offsets[session + 1], funnel[session, 5] = end, end - offsets[session]
        for slot in range(1, size):
            slots[pool[slot]["product"]] = 0
        for product in seen:
            slots[product["product"]] = 0
    return offsets, rows[: offsets[-1]], funnel


@kernel
def _enter(row: Array, product: int, session: int) -> None:
    row["product"], row["session"], row["blend"], row["sources"], row["claim"] = product, session, 0, 0, 0
    row["source"] = row["anchor"] = row["position"] = NO_ANCHOR
