"""The products of the latest sessions, among which a visit finds its nearest neighbours."""

import numpy as np

from recommender.index.parts import Part, Steps, grown
from recommender.index.table import Bags
from recommender.kernels import Array, kernel

MAX_BASKETS = 500_000
BASKET_SIZE = 50
BASKETS_PER_PRODUCT = 300
BASKET_HALF_LIFE = 30.0


class Baskets(Part):
    """A ring: a new basket takes the place of the oldest. A basket's owner is a hash of its session id."""

    def __init__(self) -> None:
        self.bags = Bags(BASKET_SIZE, BASKETS_PER_PRODUCT, BASKET_HALF_LIFE)
        self.owners = np.zeros(0, np.uint64)
        self.added = np.zeros(1, np.int64)

    def updating(self, retracted: Array, owners: Array, edges: Array, day: float) -> Steps:
        emptied = _find(self.owners, self.added[0], np.sort(retracted))
        places = (self.added[0] + np.arange(len(owners))) % MAX_BASKETS
        self.added += len(owners)
        self.owners = grown(self.owners, min(self.added[0], MAX_BASKETS))
        self.owners[emptied] = 0
        self.owners[places] = owners
        edges["row"] = places[edges["row"]]
        yield from self.bags.replacing(np.union1d(emptied, places), edges, day)


@kernel
def _find(owners: Array, added: int, wanted: Array) -> Array:
    """Search from the newest back, and stop early: a session that goes on is a recent one."""
    places, found = np.empty(len(wanted), np.int64), 0
    for age in range(min(added, MAX_BASKETS)):
        if found == len(wanted):
            break
        place = (added - 1 - age) % MAX_BASKETS
        if wanted[min(np.searchsorted(wanted, owners[place]), len(wanted) - 1)] == owners[place]:
            places[found] = place
            found += 1
    return places[:found]
