"""What some events add to an index. It names its products, so it fits any model of the same recipe."""

from typing import Any

import msgspec
import numpy as np

from recommender.kernels import Array


class Links(msgspec.Struct):
    """Edges from positions in `keys`, or in the delta's products if there are none, to products."""

    keys: list[str] | None
    edges: bytes


class Delta(msgspec.Struct):
    start: int
    time: int
    """The weights are as they stand at this time, in epoch milliseconds."""
    products: list[str]
    graphs: dict[str, Links]
    counts: bytes
    baskets: bytes
    """Edges from positions in `owners` to products."""
    owners: bytes
    retracted: bytes
    """The owners of baskets that no longer hold."""

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Delta":
        return msgspec.msgpack.decode(data, type=cls)


def array_of(data: bytes, dtype: Any) -> Array:
    return np.frombuffer(data, dtype).copy()
