"""Finds the files that were meant, and reads each by its format."""

import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from recommender.logs.batch import BATCH_CHARS, Batch
from recommender.logs.delimited import read_delimited
from recommender.logs.records import read_json_lines, read_parquet
from schemas.errors import InputError
from schemas.layouts import Aliases

DELIMITED = (".csv", ".tsv")
JSON_LINES = (".jsonl", ".ndjson", ".json")
PARQUET = (".parquet", ".pq")


def find_files(paths: Sequence[Path | str], notes: list[str]) -> list[Path]:
    """Each file once. A folder gives the files of a known format in and below it."""
    files: list[Path] = []
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        files += _in_folder(path, notes) if path.is_dir() else [path]
    return list({file.resolve(): file for file in files}.values())


def count_batches(files: list[Path]) -> int | None:
    if any(file.suffix.lower() in (".gz", *PARQUET) for file in files):
        return None
    return sum(file.stat().st_size // BATCH_CHARS + 1 for file in files)


def read_batches(path: Path, aliases: Aliases) -> Iterator[Batch]:
    try:
        if _format(path) in PARQUET:
            yield from read_parquet(path)
        elif _format(path) in JSON_LINES:
            yield from read_json_lines(path)
        else:
            yield from read_delimited(path, aliases)
    except (OSError, EOFError, zlib.error, pl.exceptions.ComputeError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def _format(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _in_folder(folder: Path, notes: list[str]) -> list[Path]:
    visible = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    known = [path for path in visible if _format(path) in DELIMITED + JSON_LINES + PARQUET]
    if not known:
        raise InputError(
            f"{folder} holds no .csv, .tsv, .jsonl or .parquet file. Name other files one by one."
        )
    if others := sorted(path.name for path in set(visible) - set(known)):
        listed = ", ".join(others[:5]) + (", ..." if len(others) > 5 else "")
        notes.append(f"{folder}: left out the files of no known format: {listed}")
    return known
