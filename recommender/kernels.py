"""The one way that we compile, and the names of what kernels pass around."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import config
from numpy.typing import NDArray
from platformdirs import user_cache_path
from xxhash import xxh3_64_hexdigest

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Numba notices a change in a kernel's own file only, not in the kernels and constants that it takes from
# other files. So each state of the engine's source has a cache of its own.
_ENGINE = (
    "scored.py",
    "visits.py",
    "index/*.py",
    "sources/*.py",
    "ranking/*.py",
    "features/*.py",
    "../schemas/lists.py",
)
_FILES = [path for pattern in _ENGINE for path in sorted(Path(__file__).parent.glob(pattern))]
_STATE = xxh3_64_hexdigest(b"".join(map(Path.read_bytes, _FILES)))
_config: Any = config
_config.CACHE_DIR = str(Path(_config.CACHE_DIR or user_cache_path("firstview") / "kernels", _STATE))


def kernel(function: Function) -> Function:
    # Sums may be reordered, so that they vectorise. NaN keeps its meaning: it marks a missing feature.
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})(function))
