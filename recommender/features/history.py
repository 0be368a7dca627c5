"""How all visitors treated the candidate. Counts are shares, which keep their scale as a shop grows."""

import numpy as np

from recommender.index.popularity import COLUMN, COUNTS
from recommender.kernels import Array, kernel
from recommender.ranking.fusion import Candidates
from recommender.scored import id_of

NAMES = [
    *(f"all_{name}" for name in COUNTS),
    "quality",
    "trend",
    "onward_share",
    "views_against_latest",
    "latest_views",
]
PRIOR_VIEWS = 20.0

_VIEWS, _CARTS, _PURCHASES = COLUMN["views"], COLUMN["carts"], COLUMN["purchases"]
_WEEK, _ONWARD = COLUMN["week_views"], COLUMN["onward_views"]
_COUNTS = len(COUNTS)


def fill(candidates: Candidates, out: Array) -> None:
    index = candidates.visits.index
    _fill(
        candidates.offsets,
        candidates.rows,
        *candidates.visits.latest,
        index.popularity.counts,
        index.overview.totals,
        out,
    )


@kernel
def quality(views: float, carts: float, purchases: float, cart_rate: float, purchase_rate: float) -> float:
    """On 0..1: how often views end in a cart or purchase, against the shop's rates. A newcomer has 0.5."""
    carted = (carts / cart_rate + PRIOR_VIEWS) / (views + PRIOR_VIEWS)
    bought = (purchases / purchase_rate + PRIOR_VIEWS) / (views + PRIOR_VIEWS)
    return (carted + bought) / (2 + carted + bought)


@kernel
def _fill(
    offsets: Array, rows: Array, bounds: Array, latest: Array, counts: Array, totals: Array, out: Array
) -> None:
    per_total = (1 / totals).astype(np.float32)
    cart_rate, purchase_rate = totals[_CARTS] / totals[_VIEWS], totals[_PURCHASES] / totals[_VIEWS]
    week_rate = np.float32(totals[_WEEK] / totals[_VIEWS])
    for session in range(len(offsets) - 1):
        last_views = counts[
            id_of(latest[bounds[session]]) if bounds[session + 1] > bounds[session] else 0, _VIEWS
        ]
        for at in range(np.uint64(offsets[session]), np.uint64(offsets[session + 1])):
            product = rows[at]["product"]
            for count in range(_COUNTS):
                out[count, at] = counts[product, count] * per_total[count]
            views, week = counts[product, _VIEWS], counts[product, _WEEK]
            out[_COUNTS, at] = quality(
                views, counts[product, _CARTS], counts[product, _PURCHASES], cart_rate, purchase_rate
            )
            out[_COUNTS + 1, at] = (week / week_rate + 2) / (views + 2)
            out[_COUNTS + 2, at] = (counts[product, _ONWARD] + 1) / (week + 2)
            out[_COUNTS + 3, at] = (views + 1) / (last_views + 1)
            out[_COUNTS + 4, at] = last_views
