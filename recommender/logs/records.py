"""JSON Lines and Parquet. A nested field is the column `outer.inner`; a listed event is a row."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from recommender.logs.batch import Batch, open_text, whole_lines
from schemas.errors import InputError
from schemas.layouts import NESTED

MAX_KEYS = 500
MAX_DEPTH = 4
PARQUET_ROWS = 250_000

# Fractions stay as they were written, in case they are ids.
_decode = msgspec.json.Decoder(float_hook=str).decode


def read_json_lines(path: Path) -> Iterator[Batch]:
    first = 1
    seen: dict[str, None] = {}  # a key that one batch lacks is still a column
    with open_text(path) as file:
        while text := whole_lines(file, path):
            lines = text.removesuffix("\n").split("\n")
            if first == 1 and lines[0].strip() in ("[", "{", "[{"):
                raise InputError(
                    f"{path} is one JSON value over many lines. Write one record a line: jq -c '.[]'"
                )
            batch = Batch(path, pl.Series(), [])
            numbers: list[int] = []
            records: list[dict[str, Any]] = []
            for number, line in enumerate(lines, first):
                try:
                    found = _records(_decode(line) if line.strip() else {})
                except (ValueError, RecursionError) as error:
                    reason = str(error).removeprefix("JSON is malformed: ").partition(" (byte")[0]
                    batch.broken.append((f"not a JSON record: {reason}", number, line))
                else:
                    records += found
                    numbers += [number] * len(found)
            first += len(lines)
            columns = dict(_columns(records, path))
            seen |= dict.fromkeys(columns)
            blank = pl.repeat(None, len(records), dtype=pl.String, eager=True)
            batch.columns = [columns.get(name, blank).alias(name) for name in seen]
            batch.lines = pl.Series(numbers, dtype=pl.Int64)
            yield batch


def _records(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, list):
        return [record for each in value for record in _records(each)]
    if not isinstance(value, dict):
        raise ValueError("expected an object")
    for key in NESTED:
        if isinstance(inner := value.get(key), list) and inner and all(isinstance(x, dict) for x in inner):
            del value[key]
            return [value | each for each in inner]
    return [value]


def _columns(records: list[dict[str, Any]], path: Path, depth: int = 1) -> Iterator[tuple[str, pl.Series]]:
    keys = sorted(set[str]().union(*records))
    if len(keys) > MAX_KEYS and depth == 1:
        raise InputError(f"The records of {path} have {len(keys):,} different keys; the limit is {MAX_KEYS}.")
    for key in keys if len(keys) <= MAX_KEYS else ():
        values = [record.get(key) for record in records]
        kinds = set(map(type, values)) - {type(None)}
        if kinds == {dict} and depth < MAX_DEPTH:
            for name, column in _columns([value or {} for value in values], path, depth + 1):
                yield f"{key}.{name}", column
        else:
            yield key, pl.Series(values if kinds <= {str} else list(map(_text, values)), dtype=pl.String)


def _text(value: Any) -> str | None:
    if isinstance(value, list):
        return f"[{','.join(map(str, value))}]"
    return None if value is None else str(value)


def read_parquet(path: Path) -> Iterator[Batch]:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False).with_row_index("#", 1)
    for rows in scan.collect_batches(chunk_size=PARQUET_ROWS):
        for key in NESTED:
            if isinstance(kind := rows.schema.get(key), pl.List) and isinstance(kind.inner, pl.Struct):
                rows = (
                    rows.explode(key, empty_as_null=True).with_columns(pl.col(key).struct.unnest()).drop(key)
                )
        while structs := [name for name, kind in rows.schema.items() if isinstance(kind, pl.Struct)]:
            rows = rows.unnest(structs, separator=".")
        columns = [text for column in rows.drop("#") if (text := _as_text(column)) is not None]
        yield Batch(path, rows["#"].cast(pl.Int64), columns, unit="row")


def _as_text(column: pl.Series) -> pl.Series | None:
    kind = column.dtype
    if isinstance(kind, pl.List | pl.Array):
        if kind.inner.is_nested():
            return None
        items = column.cast(pl.List(pl.String)).list.eval(pl.element().fill_null("null"))
        return ("[" + items.list.join(",") + "]").alias(column.name)
    if isinstance(kind, pl.Datetime) and kind.time_zone:
        column = column.dt.epoch("ms")
    elif kind.is_float():  # pandas stores whole ids with gaps as floats
        whole = column.cast(pl.Int128, strict=False).cast(pl.String)
        return whole.zip_with((column % 1 == 0).fill_null(False), column.fill_nan(None).cast(pl.String))
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        return None  # durations and raw bytes are none of our fields
