"""What follows from all products together. Each figure is worked out when first asked for."""

from functools import cached_property

import numpy as np

from recommender.index.popularity import COLUMN
from recommender.index.stock import Stock
from recommender.kernels import Array
from recommender.scored import pack_all
from schemas.lists import NO_ANCHOR


class Overview:
    def __init__(self, names: list[str], counts: Array, stock: Stock) -> None:
        self._names, self._counts, self._stock = names, counts, stock
        self._best: dict[tuple[str, int], Array] = {}
        self._rarity: dict[float, Array] = {}

    @cached_property
    def names(self) -> Array:
        return np.array(self._names, object)

    @cached_property
    def totals(self) -> Array:
        totals: Array = self._counts.sum(axis=0, dtype=np.float64).clip(1)
        return totals

    @cached_property
    def seen(self) -> Array:
        """Whether any session had each product."""
        views, carts, purchases = (self._counts[:, COLUMN[name]] for name in ("views", "carts", "purchases"))
        seen: Array = views + carts + purchases > 0.5
        return seen

    def best(self, count: str, limit: int) -> Array:
        """The available products with the highest count, as items, best first."""
        if (count, limit) not in self._best:
            ids = np.flatnonzero((self._stock.listed | self.seen) & ~self._stock.sold_out)
            counts = self._counts[ids, COLUMN[count]]
            counts[counts < 1.5] = 0  # What one session did makes nothing popular.
            items = pack_all(counts / self.totals[COLUMN[count]], ids, NO_ANCHOR)
            if len(items) > limit:
                items = np.partition(items, -limit)[-limit:]
            self._best[count, limit] = np.sort(items)[::-1].copy()
        return self._best[count, limit]

    def rarity(self, power: float) -> Array:
        if power not in self._rarity:
            self._rarity[power] = (self._counts[:, COLUMN["views"]] + 2) ** np.float32(-power)
        return self._rarity[power]
