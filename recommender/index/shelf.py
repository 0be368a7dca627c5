"""What the catalog says of each product."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate

import numpy as np

from recommender.index.lineup import Lineup
from recommender.index.parts import Part, Vocabulary, grown
from recommender.index.space import Space
from recommender.index.table import Table, edges_of
from recommender.index.words import PRODUCTS_PER_WORD, Words
from recommender.kernels import Array
from schemas.products import Product

PATH_DEPTH = 8
FACTS = np.dtype([("category", "<i4"), ("brand", "<i4"), ("log_price", "<f4"), ("decile", "<i4")])
"""0 is missing, except that `log_price` is missing where `decile` is."""


class Shelf(Part):
    def __init__(self) -> None:
        self.facts = np.zeros(0, FACTS)
        self.categories = Vocabulary()
        self.paths = np.zeros((1, PATH_DEPTH), np.int32)
        """For each category, the categories from the top down to it."""
        self.brands = Vocabulary()
        self.deciles = np.zeros(0, np.float32)
        self.priced = np.zeros(1, np.int64)
        """How many products had a price when the deciles were set."""
        self._priced_now = 0
        self.lineups = {"price": Lineup(by_price=True), "sku": Lineup(by_price=False)}
        self.words = Words()
        self.arrivals = Table(PRODUCTS_PER_WORD, half_life=2.0)
        """From a word to the products with it that came after training."""
        self.spaces = {"description": Space(), "image": Space()}

    def grow(self, products: int) -> None:
        self.facts = grown(self.facts, products)
        for space in self.spaces.values():
            space.grow(products)

    def restore(self, arrays: Mapping[str, Array], prefix: str = "") -> None:
        super().restore(arrays, prefix)
        self._priced_now = int(np.count_nonzero(self.facts["decile"]))
        self._line_up(np.arange(len(self.facts), dtype=np.int32), np.zeros_like(self.facts))

    def put(self, ids: Array, products: Sequence[Product], arrived: Array, day: float) -> None:
        category_of, before = cache(self._category), self.facts[ids]
        self.facts["category"][ids] = [category_of(product.category or "") for product in products]
        self.facts["brand"][ids] = [self.brands.add(p.brand.casefold()) if p.brand else 0 for p in products]
        self._price(ids, np.log1p(np.array([product.price for product in products], np.float32)))
        self._line_up(ids, before)
        words = self.words.put(ids, products)
        words = words[np.isin(words["row"], arrived)]
        self.arrivals.add(edges_of(words["column"], words["row"], words["weight"]), day)
        self.spaces["description"].put(ids, [product.description_vector for product in products])
        self.spaces["image"].put(ids, [product.image_vector for product in products])

    def _line_up(self, ids: Array, before: Array) -> None:
        for lineup in self.lineups.values():
            lineup.move(ids, before, self.facts[ids])

    def _price(self, ids: Array, prices: Array) -> None:
        """The deciles are set anew whenever the priced products have doubled."""
        log_prices, deciles = self.facts["log_price"], self.facts["decile"]
        self._priced_now += int(np.count_nonzero(~np.isnan(prices)) - np.count_nonzero(deciles[ids]))
        log_prices[ids], deciles[ids] = np.nan_to_num(prices), ~np.isnan(prices)
        if self._priced_now > 2 * self.priced[0]:
            ids = np.flatnonzero(deciles)
            self.priced[0] = len(ids)
            self.deciles = np.quantile(log_prices[ids], np.arange(1, 10) / 10).astype(np.float32)
        deciles[ids] = (np.searchsorted(self.deciles, log_prices[ids]) + 1) * (deciles[ids] > 0)

    def _category(self, path: str) -> int:
        levels = [level for level in map(str.strip, path.split("/")) if level]
        ids = self.categories.add_all(accumulate(levels, "{}/{}".format))
        if not levels:
            return 0
        self.paths = grown(self.paths, len(self.categories))
        self.paths[ids[-1], : len(ids)] = ids[:PATH_DEPTH]
        return int(ids[-1])
