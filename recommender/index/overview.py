"""What follows from all products together. It is too slow to work out for each list, or each upsert."""

import numpy as np

from recommender.index.parts import Steps
from recommender.index.popularity import COLUMN
from recommender.index.stock import Stock
from recommender.kernels import Array
from recommender.scored import pack_all
from schemas.lists import NO_ANCHOR


class Overview:
    def __init__(self, counts: Array, stock: Stock) -> None:
        self._counts, self._stock = counts, stock
        self._best: dict[tuple[str, int], Array] = {}
        self._rarity: dict[float, Array] = {}
        self._sum_up()

    def best(self, count: str, limit: int) -> Array:
        """The available products with the highest count, as items, best first."""
        if (count, limit) not in self._best:
            items = self._items(
                count, np.flatnonzero((self._stock.listed | self.seen) & ~self._stock.sold_out)
            )
            if len(items) > limit:
                items = np.partition(items, -limit)[-limit:]
            self._best[count, limit] = np.sort(items)[::-1].copy()
        return self._best[count, limit]

    def rarity(self, power: float) -> Array:
        if power not in self._rarity:
            self._rarity[power] = (self._counts[:, COLUMN["views"]] + 2) ** np.float32(-power)
        return self._rarity[power]

    def renewing(self) -> Steps:
        """Follow a change of the counts."""
        self._sum_up()
        for key in list(self._best):
            yield
            self._best.pop(key, None)
            self.best(*key)
        for power in list(self._rarity):
            yield
            del self._rarity[power]
            self.rarity(power)

    def restock(self, ids: Array) -> None:
        """Follow a change in whether these products are on offer."""
        for (count, limit), best in list(self._best.items()):
            if len(ids) and (len(best) < limit or self._items(count, ids).max() >= best[-1]):
                del self._best[count, limit]

    def _sum_up(self) -> None:
        self.totals = np.einsum("ij->j", self._counts, dtype=np.float64).clip(1)
        views, carts, purchases = (self._counts[:, COLUMN[name]] for name in ("views", "carts", "purchases"))
        self.seen = views + carts + purchases > 0.5
        """Whether any session had each product."""

    def _items(self, count: str, ids: Array) -> Array:
        counts = self._counts[ids, COLUMN[count]]
        counts[counts < 1.5] = 0  # What one session did makes nothing popular.
        return pack_all(counts / self.totals[COLUMN[count]], ids, NO_ANCHOR)
