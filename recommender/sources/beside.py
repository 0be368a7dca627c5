"""What stands beside the latest product in its category: near in price, or in SKU as its versions are.

It needs no clicks, so it serves the many products that few sessions have had.
"""

from typing import Literal

import numpy as np

from recommender.index.lineup import CATEGORY_SHIFT, key_of
from recommender.kernels import Array, kernel
from recommender.scored import MAX_ID, Scored, anchor_of, id_of, nothing, pack, sort_best
from recommender.sources.source import Source
from recommender.visits import Visits


class Beside(Source, frozen=True, kw_only=True):
    by: Literal["price", "sku"]

    def propose(self, visits: Visits) -> Scored:
        shelf = visits.index.shelf
        lineup = shelf.lineups[self.by]
        if not len(keys := lineup.keys):
            return nothing(len(visits))
        return Scored(*_beside(*visits.latest, shelf.facts, keys, lineup.by_price, self.quota))


@kernel
def _beside(
    bounds: Array, latest: Array, facts: Array, keys: Array, by_price: bool, quota: int
) -> tuple[Array, Array]:
    offsets, items = np.zeros(len(bounds), np.int64), np.empty(len(bounds) * 2 * quota, np.int64)
    for session in range(len(bounds) - 1):
        end = offsets[session]
        item = latest[bounds[session]] if bounds[session + 1] > bounds[session] else pack(0, 0, 0)
        key = key_of(id_of(item), facts[id_of(item)], by_price)
        place = np.searchsorted(keys, key)
        for at in range(max(place - quota, 0), min(place + quota + 1, len(keys))):
            if at != place and keys[at] >> CATEGORY_SHIFT == key >> CATEGORY_SHIFT:
                items[end] = pack(1 / abs(at - place), keys[at] & MAX_ID, anchor_of(item))
                end += 1
        offsets[session + 1] = end
        sort_best(items[offsets[session] : end], quota)
    return offsets, items[: offsets[-1]]
