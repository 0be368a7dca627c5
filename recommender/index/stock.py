"""Which products the catalog lists, and which of them are sold out in every variant."""

from collections.abc import Mapping, Sequence

import numpy as np

from recommender.index.parts import Part, Vocabulary, grown
from recommender.kernels import Array
from schemas.products import Product


class Stock(Part):
    def __init__(self) -> None:
        self.listed = np.zeros(0, np.bool_)
        self.sold_out = np.zeros(0, np.bool_)
        self._supply = np.zeros(0, np.int64)
        """How many available variants each product has."""
        self.variants = Vocabulary()
        self.offers = np.zeros(1, np.int32)
        """For each variant, the product that it makes available, or 0."""

    def grow(self, products: int) -> None:
        self.listed, self.sold_out = grown(self.listed, products), grown(self.sold_out, products)
        self._supply = grown(self._supply, products)

    def restore(self, arrays: Mapping[str, Array], prefix: str = "") -> None:
        super().restore(arrays, prefix)
        self._supply = np.bincount(self.offers, minlength=len(self.listed))

    def put(self, ids: Array, products: Sequence[Product]) -> Array:
        """Returns the products that are newly listed, sold out or back."""
        known = self.variants.ids
        grouped = {p.sku: at for at, p in enumerate(products) if p.group_id or p.sku in known}
        variants, rows = self.variants.add_all(grouped), list(grouped.values())
        available = np.array([product.available for product in products], np.bool_)
        self.offers = grown(self.offers, len(self.variants))
        left = self.offers[variants]
        self.offers[variants] = ids[rows] * available[rows]
        np.add.at(self._supply, left, -1)
        np.add.at(self._supply, self.offers[variants], 1)

        groups = np.setdiff1d(np.union1d(ids[rows], left), 0)
        touched = np.union1d(ids, groups)
        was_listed, was_sold_out = self.listed[touched], self.sold_out[touched]
        self.listed[ids], self.sold_out[ids], self.sold_out[groups] = True, ~available, True
        self.sold_out[touched] &= self._supply[touched] == 0
        changed: Array = touched[~was_listed | (was_sold_out != self.sold_out[touched])]
        return changed
