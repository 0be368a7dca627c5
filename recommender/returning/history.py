"""A user's history, as arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from schemas.histories import KEPT_MS, MAX_MARKS

VISIT = -1

Array = NDArray[Any]


class History(NamedTuple):
    """A user's marks, oldest first."""

    times: Array
    products: Array
    """A number for each product bought, and `VISIT` for the start of a session."""

    def before(self, now: int) -> "History":
        """As much as would be remembered at that time."""
        start, end = np.searchsorted(self.times, (now - KEPT_MS, now))
        kept = slice(max(start, end - MAX_MARKS), end)
        return History(self.times[kept], self.products[kept])
