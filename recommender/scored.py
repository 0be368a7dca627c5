"""Scored ids for a batch of sessions: what sources take, and what they give.

An item is one int64: the score, the id and the anchor, from the high bits down. Comparing two items
so compares their scores, and prefers the lower id in a tie.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from recommender.kernels import Array, kernel

MAX_ID = 2**24 - 1
_SLACK = 24


class Scored(NamedTuple):
    offsets: Array
    """Session `s` owns `items[offsets[s] : offsets[s + 1]]`."""
    items: Array


@lru_cache(maxsize=64)
def nothing(sessions: int) -> Scored:
    return Scored(np.zeros(sessions + 1, np.int64), np.empty(0, np.int64))


@kernel
def pack(score: Any, id: Any, anchor: Any) -> Any:
    bits = np.int64(np.float32(score).view(np.int32))
    return ((bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32) | ((MAX_ID - np.int64(id)) << 8) | np.int64(anchor)


@kernel
def score_of(item: Any) -> Any:
    bits = item >> 32
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)).view(np.float32)


@kernel
def id_of(item: Any) -> Any:
    return np.uint32(MAX_ID - ((item >> 8) & MAX_ID))


@kernel
def anchor_of(item: Any) -> Any:
    return item & 0xFF


@kernel
def unpack(items: Array) -> tuple[Array, Array]:
    """The ids and the scores."""
    ids, scores = np.empty(len(items), np.int32), np.empty(len(items), np.float32)
    for at, item in enumerate(items):
        ids[at], scores[at] = id_of(item), score_of(item)
    return ids, scores


@kernel
def pack_all(scores: Array, ids: Array, anchor: int) -> Array:
    items = np.empty(len(ids), np.int64)
    for at in range(len(ids)):
        items[at] = pack(scores[at], ids[at], anchor)
    return items


@kernel
def sort_best(items: Array, count: int) -> None:
    """Move the `count` best of these distinct items to the front, best first.

    Quickselect narrows them down, and counting ranks them. Neither branches on the data.
    """
    low, high = 0, len(items) if count else 0
    while high > count + _SLACK:
        first, middle, last = items[low], items[(low + high) // 2], items[high - 1]
        pivot = max(min(first, middle), min(max(first, middle), last))
        cut = np.uint64(low)
        for at in range(np.uint64(low), np.uint64(high)):
            item = items[at]
            items[at] = items[cut]
            items[cut] = item
            cut += np.uint64(item >= pivot)
        if np.int64(cut) < count:
            low = np.int64(cut)  # type: ignore[assignment]
        else:
            high = np.int64(cut)  # type: ignore[assignment]
    best = items[:high].copy()
    for item in best:
        rank = 0
        for at in range(len(best)):
            rank += best[at] > item
        items[rank] = item
