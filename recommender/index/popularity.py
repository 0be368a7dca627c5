"""How many sessions viewed, carted and bought each product, ever and lately."""

from typing import NamedTuple

import numpy as np

from recommender.index.parts import Part, grown
from recommender.index.relation import ANY
from recommender.kernels import Array
from schemas.events import CART, PURCHASE, VIEW


class Count(NamedTuple):
    kinds: tuple[int, ...]
    half_life: float = 0.0
    onward: bool = False
    """Leave out the sessions that landed on the product: they say little about where visitors go next."""


COUNTS = {
    "views": Count((VIEW,)),
    "carts": Count((CART,)),
    "purchases": Count((PURCHASE,)),
    "week_views": Count((VIEW,), 7.0),
    "week_purchases": Count((PURCHASE,), 7.0),
    "day_views": Count((VIEW,), 1.5),
    "onward_views": Count(ANY, 14.0, onward=True),
    "onward_wishes": Count((CART, PURCHASE), 14.0, onward=True),
}
COLUMN = {name: column for column, name in enumerate(COUNTS)}
_HALF_LIVES = np.array([count.half_life or np.inf for count in COUNTS.values()])


class Popularity(Part):
    def __init__(self) -> None:
        self.counts = np.zeros((0, len(COUNTS)), np.float32)

    def grow(self, products: int) -> None:
        self.counts = grown(self.counts, products)

    def age(self, days: float) -> None:
        self.counts *= (0.5 ** (days / _HALF_LIVES)).astype(np.float32)

    def add(self, products: Array, counts: Array, age: float) -> None:
        # A product comes twice if its variants were grouped after the counting.
        np.add.at(self.counts, products, (counts * 0.5 ** (age / _HALF_LIVES)).astype(np.float32))
        self.counts[products] = self.counts[products].clip(0)
