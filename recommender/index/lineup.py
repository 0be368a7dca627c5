"""Each category's products in a row, so that those beside a product can be looked up."""

from typing import Any

import numpy as np

from recommender.index.parts import Part, grown
from recommender.kernels import Array, kernel
from recommender.scored import MAX_ID

STEPS_A_LOG_PRICE = 1024
_PRICE_SHIFT, CATEGORY_SHIFT = MAX_ID.bit_length(), 39
_MAX_STEP = (1 << CATEGORY_SHIFT - _PRICE_SHIFT) - 1


class Lineup(Part):
    """By category, then by price if so asked, then by id.

    Training numbers products in the order of their SKUs, and later ones are numbered as they arrive.
    """

    def __init__(self, by_price: bool) -> None:
        self.by_price = by_price
        self._keys = np.zeros(0, np.int64)
        self._size = 0

    @property
    def keys(self) -> Array:
        """Sorted. Each ends in its product's id."""
        return self._keys[: self._size]

    def move(self, ids: Array, before: Array, after: Array) -> None:
        """Follow a change in the facts of these distinct products."""
        old, new = (keys_of(ids, facts, self.by_price) for facts in (before, after))
        gone, come = (np.sort(keys[(old != new) & (keys > 0)]) for keys in (old, new))
        self._keys = grown(self._keys, self._size + len(come))
        self._size = _replace(self._keys, self._size, gone, come)


@kernel
def key_of(id: Any, facts: Any, by_price: bool) -> Any:
    """0 for a product that has no place in the lineup."""
    if not facts["category"] or (by_price and not facts["decile"]):
        return 0
    step = np.int64(min(facts["log_price"] * STEPS_A_LOG_PRICE, _MAX_STEP)) * by_price
    return np.int64(facts["category"]) << CATEGORY_SHIFT | step << _PRICE_SHIFT | np.int64(id)


@kernel
def keys_of(ids: Array, facts: Array, by_price: bool) -> Array:
    return np.array([key_of(ids[at], facts[at], by_price) for at in range(len(ids))], np.int64)


@kernel
def _replace(keys: Array, size: int, gone: Array, come: Array) -> int:
    """In place, and only the keys behind a change are moved. Returns the new size."""
    holes = np.append(np.searchsorted(keys[:size], gone), size)
    for count in range(1, len(holes)):
        for at in range(np.uint64(holes[count - 1] + 1), np.uint64(holes[count])):
            keys[at - np.uint64(count)] = keys[at]
    size -= len(gone)
    places = np.append(np.searchsorted(keys[:size], come), size)
    for count in range(len(come), 0, -1):
        start = places[count - 1]
        run, later = keys[start : places[count]], keys[start + count :]
        for at in range(len(run) - 1, -1, -1):
            later[at] = run[at]
        keys[start + count - 1] = come[count - 1]
    return size + len(come)
