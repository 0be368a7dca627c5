"""The one way that we compile, and the names of what kernels pass around."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils, config
from numba.extending import intrinsic
from numpy.typing import NDArray
from platformdirs import user_cache_path
from xxhash import xxh3_64_hexdigest

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Numba notices a change in a kernel's own file only, not in the kernels and constants that it takes from
# other files. So each state of the engine's source has a cache of its own.
_ENGINE = (
    "kernels.py",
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


def _prefetch(_: Any, array: Any, row: Any, rows: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        view, word = context.make_array(array)(context, builder, arguments[0]), ir.IntType(32)
        stride = builder.extract_value(view.strides, 0)
        start, size = (
            builder.mul(stride, context.cast(builder, value, kind, types.intp))
            for value, kind in zip(arguments[1:], (row, rows), strict=True)
        )
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        with cgutils.for_range_slice(builder, start, builder.add(start, size), size.type(64)) as (at, _):
            address = builder.gep(builder.bitcast(view.data, cgutils.voidptr_t), [at])
            builder.call(hint, [address, word(0), word(3), word(1)])  # To read, and keep near; data.

    return types.void(array, row, rows), generate


prefetch = cast(Callable[[Array, Any, Any], None], intrinsic(_prefetch))
"""Starts loading so many rows from that one on. With a large model, kernels mostly wait for memory."""
