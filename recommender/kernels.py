"""The one way that we compile, and the names of what kernels pass around."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    # Sums may be reordered, so that they vectorise. NaN keeps its meaning: it marks a missing feature.
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})(function))
