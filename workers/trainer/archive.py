"""The archive: Parquet files of events and of an experiment's lists, and a manifest that names them."""

import fcntl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec
import polars as pl

from recommender.logs.columns import EVENTS
from recommender.versions import Position, Span
from schemas.errors import InputError
from schemas.settings import Settings

FORMAT = 1
MANIFEST = "archive.json"
READERS = "readers.lock"

Kind = Literal["events", "exposures"]

_WHEN = {"arrived": pl.Int64(), "batch": pl.Int64()}
SCHEMAS: dict[Kind, pl.Schema] = {
    "events": pl.Schema(EVENTS | {"partition": pl.Int32(), "offset": pl.Int64()} | _WHEN),
    "exposures": pl.Schema(
        {
            "session_id": pl.String(),
            "timestamp": pl.Int64(),
            "revision": pl.Int64(),
            "arm": pl.String(),
            "skus": pl.List(pl.String),
        }
        | _WHEN
    ),
}
"""`arrived` is Kafka's time. `batch` is the time of archiving, and only ever grows."""


class Part(msgspec.Struct, array_like=True):
    """One file."""

    name: str
    rows: int
    batches: tuple[int, int]
    timestamps: tuple[int, int]
    """Each the least and the greatest."""


class Manifest(msgspec.Struct):
    format: int = FORMAT
    batch: int = 0
    parts: dict[Kind, list[Part]] = msgspec.field(default_factory=lambda: {kind: [] for kind in SCHEMAS})
    positions: dict[Kind, dict[int, Position]] = {}


class Archive:
    def __init__(self, folder: Path) -> None:
        self.folder, path = folder, folder / MANIFEST
        try:
            self.manifest = msgspec.json.decode(path.read_bytes() if path.exists() else b"{}", type=Manifest)
        except msgspec.DecodeError as error:
            raise InputError(f"{path} is damaged ({error}). Restore it, or move its folder away.") from error
        if self.manifest.format != FORMAT:
            raise InputError(f"{path} has format {self.manifest.format}, and this release reads {FORMAT}.")

    def events(self) -> pl.LazyFrame:
        return self.scan("events", self.manifest.parts["events"])

    def exposures(self) -> pl.LazyFrame:
        return self.scan("exposures", self.manifest.parts["exposures"])

    def latest(self, spans: Sequence[Span], count: int) -> list[Part]:
        """The newest files of events that reach into these spans, enough for `count` rows."""
        parts: list[Part] = []
        for part in reversed(self.manifest.parts["events"]):
            if count > 0 and any(after < part.batches[1] and part.batches[0] <= end for after, end in spans):
                parts.insert(0, part)
                count -= part.rows
        return parts

    def scan(self, kind: Kind, parts: Sequence[Part]) -> pl.LazyFrame:
        if not parts:
            return SCHEMAS[kind].to_frame().lazy()
        paths = [self.folder / kind / part.name for part in parts]
        return pl.scan_parquet(paths, schema=SCHEMAS[kind], glob=False, hive_partitioning=False)


def within(spans: Sequence[Span]) -> pl.Expr:
    return pl.any_horizontal(pl.lit(False), *(pl.col("batch").is_between(*span, "right") for span in spans))


def archive_folder(settings: Settings) -> Path:
    if not settings.data:
        raise InputError("The archive lives in the trainer's data folder: name it with --data.")
    return Path(settings.data, "archive", settings.prefix)


@contextmanager
def read_archive(settings: Settings) -> Iterator[Archive]:
    """The archive as it stands. The trainer deletes none of its files before the exit."""
    folder = archive_folder(settings)
    if not (folder / READERS).exists():
        raise InputError(
            f"There is no archive in {folder}. Give the --data and --prefix that the trainer has."
        )
    with (folder / READERS).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield Archive(folder)
