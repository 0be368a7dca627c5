"""The step that most sources are made of: from scored keys, through a table, to scored ids."""

from threading import local

import numpy as np

from recommender.index.table import Table, fade
from recommender.kernels import Array, kernel, prefetch
from recommender.scored import MAX_ID, Scored, anchor_of, id_of, nothing, pack, score_of, sort_best

UNSCALED = np.zeros(0, np.float32)


class _Scratch(local):
    """A row for every possible id, zero between uses. Only the pages that are touched take memory."""

    def __init__(self) -> None:
        self.sums = np.zeros((MAX_ID + 1, 2), np.float32)
        self.peaks = self.sums.view(np.int32)
        self.slots = np.zeros(MAX_ID + 1, np.int32)


scratch = _Scratch()


def spread(
    table: Table,
    keys: Scored,
    best: int,
    *,
    day: float = 0.0,
    breadth: int = 64,
    depth: int = MAX_ID,
    sharpen: float = 1.0,
    normalise: float = 0.0,
    shrink: float = 0.0,
    scale: Array = UNSCALED,
) -> Scored:
    """Score each id: its scale times the sum of key ** sharpen * weight / (row total + shrink) ** normalise.

    Only the first `breadth` keys count, and the first `depth` entries of their rows. An id keeps the anchor
    of the key that gave it most. The `best` ids come first, in order.
    """
    if not table:
        return nothing(len(keys.offsets) - 1)
    sizes, numbers = (best, breadth, depth), (day, table.half_life, sharpen, normalise, shrink)
    return Scored(
        *_spread(table.heads, table.entries, *keys, sizes, numbers, scale, scratch.sums, scratch.peaks)
    )


@kernel
def _spread(
    heads: Array,
    entries: Array,
    key_offsets: Array,
    keys: Array,
    sizes: tuple[int, int, int],
    numbers: tuple[float, float, float, float, float],
    scale: Array,
    sums: Array,
    peaks: Array,
) -> tuple[Array, Array]:
    best, breadth, depth = sizes
    day, half_life, sharpen, normalise, shrink = numbers
    room = 1
    for session in range(len(key_offsets) - 1):
        for at in range(key_offsets[session], min(key_offsets[session + 1], key_offsets[session] + breadth)):
            if id_of(keys[at]) < len(heads):
                head = heads[id_of(keys[at])]
                room += min(head["size"], depth)
                prefetch(entries, head["start"], min(head["size"], depth, 20))
    offsets, items = np.zeros(len(key_offsets), np.int64), np.empty(room, np.int64)
    end = np.uint64(0)
    for session in range(len(key_offsets) - 1):
        for at in range(key_offsets[session], min(key_offsets[session + 1], key_offsets[session] + breadth)):
            key = keys[at]
            if id_of(key) >= len(heads):
                continue
            head, anchor = heads[id_of(key)], anchor_of(key)
            faded = fade(day - head["day"], half_life)
            factor = np.float32(
                score_of(key) ** sharpen * faded / (head["total"] * faded + shrink) ** normalise
            )
            for place in range(np.uint64(head["start"]), np.uint64(head["start"] + min(head["size"], depth))):
                column = entries[place]["column"]
                value = np.float32(max(factor * entries[place]["weight"], np.float32(1e-30)))
                items[end] = column
                end += np.uint64(sums[column, 0] == 0)
                sums[column, 0] += value
                # Positive floats order like their bits, whose last 8 can so carry the anchor.
                peaks[column, 1] = max(peaks[column, 1], value.view(np.int32) & ~0xFF | anchor)
        offsets[session + 1] = end
        found = items[offsets[session] : offsets[session + 1]]
        for at in range(len(found)):
            column = np.uint64(found[at])
            score = sums[column, 0] * (scale[column] if len(scale) else np.float32(1))
            found[at] = pack(score, column, peaks[column, 1] & 0xFF)
            sums[column, 0] = sums[column, 1] = 0
        sort_best(found, best)
    return offsets, items[: offsets[-1]]


@kernel
def at_least(offsets: Array, items: Array, score: float) -> tuple[Array, Array]:
    kept, bounds = np.empty(len(items), np.int64), np.zeros(len(offsets), np.int64)
    for session in range(len(offsets) - 1):
        end = bounds[session]
        for item in items[offsets[session] : offsets[session + 1]]:
            kept[end] = item
            end += score_of(item) >= score
        bounds[session + 1] = end
    return bounds, kept[: bounds[-1]]
