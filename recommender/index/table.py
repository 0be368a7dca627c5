"""A sparse matrix of raw sums that is cheap to change: a row that grows is written anew at the end."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from recommender.index.parts import Part, Steps, finish, grown
from recommender.kernels import Array, kernel
from recommender.scored import id_of, pack, sort_best

HEAD = np.dtype([("start", "<i8"), ("size", "<i4"), ("total", "<f4"), ("day", "<f8")])
ENTRY = np.dtype([("column", "<u4"), ("weight", "<f4"), ("sessions", "<i4")])
EDGE = np.dtype([("row", "<i4"), ("column", "<i4"), ("weight", "<f4"), ("sessions", "<i4")])
SUM = np.dtype([("weight", "<f8"), ("sessions", "<i4"), ("row", "<i4")])
"""Scratch for one column while a row is summed. `row` marks the row that last used it; 0 is none."""
ENTRIES_A_STEP = 10_000
"""About half a millisecond's work."""


def edges_of(rows: Any, columns: Any, weights: Any, sessions: Any = 1) -> Array:
    edges = np.empty(len(rows), EDGE)
    edges["row"], edges["column"], edges["weight"], edges["sessions"] = rows, columns, weights, sessions
    return edges


def _runs(edges: Array) -> tuple[Array, Array]:
    """The edges with each row's together, and the bounds of the rows. A graph's mostly come that way."""
    bounds = np.flatnonzero(np.diff(edges["row"], prepend=-1, append=-1))
    if np.diff(np.sort(edges["row"][bounds[:-1]])).all():
        return edges, bounds
    return _runs(edges.take(np.argsort(edges["row"], kind="stable")))


@kernel
def fade(days: Any, half_life: Any) -> Any:
    """What is left of a weight after so many days. A half-life of 0 means that it never fades."""
    return 0.5 ** (days / half_life) if half_life else 1.0


class Table(Part):
    """Each row keeps its `width` heaviest entries, heaviest first, as they stood on the row's `day`."""

    def __init__(self, width: int, half_life: float = 0.0) -> None:
        self.width, self.half_life = width, half_life
        self.heads = np.zeros(1, HEAD)
        self.entries = np.zeros(0, ENTRY)
        self._used = self._columns = 0

    def __bool__(self) -> bool:
        return self._used > 0

    def add(self, edges: Array, day: float = 0.0) -> None:
        finish(self.adding(edges, day))

    def adding(self, edges: Array, day: float) -> Steps:
        """Add to the sums. Negative edges take away, and an entry that no session backs is dropped."""
        if not len(edges):
            return
        edges, bounds = _runs(edges)
        self.heads = grown(self.heads, edges["row"].max() + 1)
        self._columns = max(self._columns, edges["column"].max() + 1)
        sums, rows = np.zeros(self._columns, SUM), max(1, ENTRIES_A_STEP // self.width)
        for first in range(0, len(bounds) - 1, rows):
            self._add_rows(edges, bounds[first : first + rows + 1], sums, day)
            yield

    def _add_rows(self, edges: Array, bounds: Array, sums: Array, day: float) -> None:
        held = self.heads["size"][edges["row"][bounds[:-1]]]
        sizes = held + np.diff(bounds)
        room = int(np.minimum(sizes, self.width)[held < self.width].sum())
        if self._used + room > len(self.entries):
            self._compact(room, spare=0.5)
        fading = (day, self.half_life)
        self._used = _merge(
            self.heads, self.entries, self._used, edges, bounds, sums, sizes.max(), self.width, fading
        )

    def clear(self, rows: Array) -> None:
        self.heads[rows[rows < len(self.heads)]] = 0

    def edges(self, rows: Array, day: float = 0.0) -> Array:
        """All entries of these rows, as they stand on that day."""
        rows = rows[rows < len(self.heads)]
        heads = self.heads.take(rows)
        entries = np.empty(heads["size"].sum(), ENTRY)
        _move_rows(heads, self.entries, entries)
        faded = 0.5 ** ((day - heads["day"]) / (self.half_life or np.inf))
        weights = entries["weight"] * faded.repeat(heads["size"])
        return edges_of(rows.repeat(heads["size"]), entries["column"], weights, entries["sessions"])

    def dump(self) -> dict[str, Array]:
        self._compact(0, spare=0)
        return super().dump()

    def restore(self, arrays: Mapping[str, Array], prefix: str = "") -> None:
        super().restore(arrays, prefix)
        self._columns = int(self.entries["column"].max(initial=0)) + 1
        self._compact(0, spare=0.5)  # Now, rather than while visitors wait.

    def _compact(self, room: int, spare: float) -> None:
        """Drop the rows that were written anew, and leave room for so many entries and a share more."""
        self._used = int(self.heads["size"].sum())
        entries = np.empty(int(self._used * (1 + spare)) + room, ENTRY)
        _move_rows(self.heads, self.entries, entries)
        self.entries = entries


class Bags(Part):
    """Bags of members, such as a product's words, with the way back from a member to its heaviest bags."""

    def __init__(self, members: int, bags: int, half_life: float = 0.0) -> None:
        self.members = Table(members, half_life)
        self.holders = Table(bags, half_life)

    def replacing(self, bags: Array, edges: Array, day: float = 0.0) -> Steps:
        """Empty these bags, then add the edges."""
        old = self.members.edges(bags, day)
        change = np.concatenate([edges_of(old["row"], old["column"], -old["weight"], -1), edges])
        self.members.clear(bags)
        yield from self.members.adding(edges, day)
        back = edges_of(change["column"], change["row"], change["weight"], change["sessions"])
        yield from self.holders.adding(back, day)


@kernel
def _move_rows(heads: Array, source: Array, target: Array) -> None:
    """Copy these rows' entries end to end, and point the heads at them."""
    end = 0
    for head in heads:
        old, new = source[head["start"] : head["start"] + head["size"]], target[end:]
        for at in range(len(old)):
            new[at] = old[at]
        head["start"] = end
        end += len(old)


@kernel
def gather(sums: Array, columns: Array, found: int, row: int, column: Any, weight: Any, sessions: Any) -> int:
    """Add to one sum of a row, and return how many `columns` the row now has."""
    total = sums[column]
    if total["row"] != row + 1:
        total["weight"], total["sessions"], total["row"] = 0.0, 0, row + 1
        columns[found] = column
        found += 1
    total["weight"] += weight
    total["sessions"] += sessions
    return found


@kernel
def heaviest(sums: Array, columns: Array, width: int, support: int) -> int:
    """Turn the front of `columns` into the row's heaviest items, and return how many.

    Without a `support` the row is a change, where what is taken away counts like what is added.
    """
    kept = 0
    for column in columns:
        weight, sessions = sums[column]["weight"], sums[column]["sessions"]
        if (weight > 0 and sessions >= support) if support else (sessions != 0 or abs(weight) > 1e-9):
            columns[kept] = pack(abs(weight), column, 0)
            kept += 1
    sort_best(columns[:kept], width)
    return min(kept, width)


@kernel
def _merge(
    heads: Array,
    entries: Array,
    used: int,
    edges: Array,
    bounds: Array,
    sums: Array,
    longest: int,
    width: int,
    fading: tuple[float, float],
) -> int:
    day, half_life = fading
    items = np.empty(longest, np.int64)
    for run in range(len(bounds) - 1):
        first = bounds[run]
        head = heads[edges[first]["row"]]
        today = max(day, head["day"])
        old, new = fade(today - head["day"], half_life), fade(today - day, half_life)
        found = 0
        for entry in entries[head["start"] : head["start"] + head["size"]]:
            found = gather(
                sums, items, found, first, entry["column"], entry["weight"] * old, entry["sessions"]
            )
        for edge in edges[first : bounds[run + 1]]:
            found = gather(sums, items, found, first, edge["column"], edge["weight"] * new, edge["sessions"])
        size = heaviest(sums, items[:found], width, 1)
        if size > head["size"]:
            head["start"], used = used, used + size
        head["size"], head["total"], head["day"] = size, 0.0, today
        for at, item in enumerate(items[:size]):
            entry, total = entries[head["start"] + at], sums[id_of(item)]
            entry["column"] = id_of(item)
            entry["weight"], entry["sessions"] = total["weight"], total["sessions"]
            head["total"] += entry["weight"]
    return used
