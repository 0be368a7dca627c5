"""Sorts more rows than fit in memory, through a temporary file."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from tempfile import TemporaryFile

import polars as pl

RUN_ROWS = 400_000
PIECE_ROWS = 2048


def sorted_slices(frames: Iterable[pl.DataFrame], key: str) -> Iterator[pl.DataFrame]:
    """All rows in order of an integer column, in slices that never part rows with the same value.

    Within a slice, rows are in no order.
    """
    with TemporaryFile(prefix="firstview-") as file:
        pieces: list[tuple[int, int, int]] = []
        for run in _runs(frames):
            for piece in run.sort(key).iter_slices(PIECE_ROWS):
                data = piece.write_ipc_stream(None).getbuffer()
                pieces.append((piece[key][0], file.tell(), file.write(data)))
        pieces.sort()
        held: list[pl.DataFrame] = []
        step = RUN_ROWS // PIECE_ROWS
        for end in range(step, len(pieces) + step, step):
            for _, offset, size in pieces[end - step : end]:
                file.seek(offset)
                held.append(pl.read_ipc_stream(BytesIO(file.read(size))))
            rows = pl.concat(held, how="diagonal")
            if end < len(pieces):
                # No piece still on disk holds anything before the first value of the next one.
                ready = rows[key] < pieces[end][0]
                rows, held = rows.filter(ready), [rows.filter(~ready)]
            if rows.height:
                yield rows


def _runs(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    held: list[pl.DataFrame] = []
    for frame in frames:
        held.append(frame)
        if sum(map(len, held)) >= RUN_ROWS:
            yield pl.concat(held, how="diagonal")
            held = []
    if held:
        yield pl.concat(held, how="diagonal")
