"""Which products the catalog lists, and which of them are sold out in every variant."""

from collections.abc import Sequence

import numpy as np

from recommender.index.parts import Part, Vocabulary, grown
from recommender.kernels import Array
from schemas.products import Product


class Stock(Part):
    def __init__(self) -> None:
        self.listed = np.zeros(0, np.bool_)
        self.sold_out = np.zeros(0, np.bool_)
        self.variants = Vocabulary()
        self.offers = np.zeros(1, np.int32)
        """For each variant, the product that it makes available, or 0."""

    def grow(self, products: int) -> None:
        self.listed, self.sold_out = grown(self.listed, products), grown(self.sold_out, products)

    def put(self, ids: Array, products: Sequence[Product]) -> None:
        self.listed[ids] = True
        self.sold_out[ids] = [not product.available for product in products]
        known = self.variants.ids
        grouped = [at for at, product in enumerate(products) if product.group_id or product.sku in known]
        if grouped:
            variants = self.variants.add_all(products[at].sku for at in grouped)
            self.offers = grown(self.offers, len(self.variants))
            groups = np.union1d(ids[grouped], self.offers[variants])
            self.offers[variants] = ids[grouped] * [products[at].available for at in grouped]
            groups = groups[groups > 0]
            self.sold_out[groups] = True
            ids = np.union1d(ids, groups)
        self.sold_out[ids] &= ~np.isin(ids, self.offers)
