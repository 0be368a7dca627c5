"""Model versions on a shared folder or object storage. It imports nothing heavy.

head.json names what serves, bases/KEY/ are model folders, and deltas/NAME are the refreshes since.
"""

import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import msgspec
from fsspec import url_to_fs
from fsspec.implementations.local import LocalFileSystem
from xxhash import xxh3_64_hexdigest

from recommender.folder import MANIFEST, read_manifest
from recommender.versions import FORMAT, Head, Rollback, Version
from schemas.errors import InputError
from schemas.settings import Settings

T = TypeVar("T")

NO_MODEL = "nothing"
"""The key of the model that a new shop starts from."""


class StoredDelta(msgspec.Struct):
    offsets: dict[int, tuple[int, int]]
    """For each partition of the events topic, the first offset learnt and the one after the last."""
    delta: bytes


def key_of(model: str | None) -> str:
    """The same for two folders only if they hold the same model."""
    return xxh3_64_hexdigest(msgspec.json.encode(read_manifest(Path(model)))) if model else NO_MODEL


def write_whole(path: Path, data: bytes) -> None:
    """Replace a file so that neither a reader nor a power cut finds part of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    with draft.open("wb") as out:
        out.write(data)
        out.flush()
        os.fsync(out.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def open_store(settings: Settings) -> "Store | None":
    """Each prefix has a place of its own, so a replay under another never teaches the live shop."""
    place = settings.model_store or (settings.data and f"{settings.data}/models")
    return Store(f"{place.rstrip('/')}/{settings.prefix}") if place else None


class Store:
    def __init__(self, url: str) -> None:
        self.url = url
        try:
            self._files, self._root = url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InputError(f"Cannot open the model store {url}: {error}") from error
        self._is_local = isinstance(self._files, LocalFileSystem)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """For a first use, when a failure most likely means a wrong URL or missing credentials."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # Each kind of storage fails in its own way.
            raise InputError(f"Cannot use the model store {self.url}: {error!r}") from error

    def head(self) -> Head:
        """As the trainer left it."""
        head = self._record("head.json", Head) or Head()
        if head.format != FORMAT:
            raise InputError(
                f"{self.url} has format {head.format}, and this release reads {FORMAT}: upgrade."
            )
        return head

    def awaited_rollback(self, head: Head) -> tuple[str, Version] | None:
        """The id and version of a rollback that the trainer has yet to follow."""
        rollback = self._record("rollback.json", Rollback)
        if rollback is None or rollback.id == head.rollback:
            return None
        return next(((rollback.id, each) for each in head.versions if each.number == rollback.number), None)

    def current(self) -> Head:
        """What should serve now. A rollback counts at once, whether or not a trainer runs."""
        head = self.head()
        if rollback := self.awaited_rollback(head):
            head.turn_to(rollback[1])
        return head

    def publish(self, head: Head) -> None:
        if self.head().revision != head.revision:
            raise FileExistsError(f"Another trainer has written to {self.url}.")
        head.revision += 1
        self._write("head.json", msgspec.json.encode(head))

    def roll_back(self, version: Version) -> None:
        self._write("rollback.json", msgspec.json.encode(Rollback(secrets.token_hex(8), version.number)))

    def add_base(self, key: str, folder: Path) -> None:
        for name in (*read_manifest(folder).files, MANIFEST):
            self._write(f"bases/{key}/{name}", (folder / name).read_bytes())

    @contextmanager
    def base(self, key: str, files: Iterable[str] | None = None) -> Iterator[Path]:
        """A version's model folder on this machine, with at least those of its files."""
        if self._is_local:
            yield Path(self._root, "bases", key)
            return
        with TemporaryDirectory(prefix="firstview-model-") as work:
            folder = Path(work)
            (folder / MANIFEST).write_bytes(self._read(f"bases/{key}/{MANIFEST}"))
            names = read_manifest(folder).files.keys()
            for name in names if files is None else names & files:
                (folder / Path(name).name).write_bytes(self._read(f"bases/{key}/{name}"))
            yield folder

    def add_delta(self, delta: bytes, offsets: Mapping[int, tuple[int, int]]) -> str:
        """Returns its name, which ends with its checksum."""
        data = msgspec.msgpack.encode(StoredDelta(dict(offsets), delta))
        name = f"{secrets.token_hex(4)}-{xxh3_64_hexdigest(data)}"
        self._write(f"deltas/{name}", data)
        return name

    def delta(self, name: str) -> StoredDelta:
        data = self._read(f"deltas/{name}")
        if not name.endswith(xxh3_64_hexdigest(data)):
            raise InputError(f"{self.url}/deltas/{name} is damaged.")
        return msgspec.msgpack.decode(data, type=StoredDelta)

    def prune(self, head: Head) -> None:
        """Delete what the head no longer names, and what a killed trainer left half written."""
        deltas = {*head.deltas, *(name for version in head.versions for name in version.undoings)}
        for folder, kept in (("bases", {version.key for version in head.versions}), ("deltas", deltas)):
            if self._files.exists(path := f"{self._root}/{folder}"):
                for each in self._files.ls(path, detail=False):
                    if each.rstrip("/").rpartition("/")[2] not in kept:
                        self._files.rm(each, recursive=True)

    def _record(self, name: str, kind: type[T]) -> T | None:
        try:
            return msgspec.json.decode(self._read(name), type=kind)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError as error:
            raise InputError(f"{self.url}/{name} is damaged: {error}") from error

    def _read(self, name: str) -> bytes:
        return bytes(self._files.cat_file(f"{self._root}/{name}"))

    def _write(self, name: str, data: bytes) -> None:
        if self._is_local:
            write_whole(Path(self._root, name), data)
        else:  # An object appears whole or not at all.
            self._files.pipe_file(f"{self._root}/{name}", data)
