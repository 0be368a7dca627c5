"""A model on disk: files with a manifest, published at once and checked when read. Light to import."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import msgspec
from xxhash import xxh3_64_hexdigest

from schemas.errors import InputError
from schemas.products import Product

FORMAT = 1
MANIFEST = "model.json"
PRODUCTS = "products.msgpack"


class Manifest(msgspec.Struct):
    format: int
    name: str = ""
    files: dict[str, str] = {}
    """Each file's checksum."""


def check_replaceable(folder: Path) -> None:
    if folder.exists() and not (folder / MANIFEST).exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not a model, so it is left alone: name a new folder")


def write(folder: Path, name: str, files: Mapping[str, bytes]) -> None:
    """Write beside the folder and rename, so that no reader finds half a model."""
    check_replaceable(folder)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    manifest = Manifest(FORMAT, name, {file: xxh3_64_hexdigest(data) for file, data in files.items()})
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}.") as work:
        new = Path(work, "new")
        new.mkdir()
        for file, data in {**files, MANIFEST: msgspec.json.format(msgspec.json.encode(manifest))}.items():
            with (new / file).open("wb") as out:
                out.write(data)
                out.flush()
                os.fsync(out.fileno())
        if (folder / MANIFEST).exists():
            ours = {
                MANIFEST,
                *msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest).files,
                *files,
            }
            for other in folder.iterdir():
                if other.name not in ours:  # the user's own
                    (shutil.copytree if other.is_dir() else shutil.copy2)(other, new / other.name)
            folder.rename(Path(work, "old"))
        new.rename(folder)


def read_manifest(folder: Path) -> Manifest:
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{folder} is not a whole model ({error}): `firstview train` makes one") from error
    if manifest.format != FORMAT:
        raise InputError(
            f"{folder} has model format {manifest.format}, and this release reads {FORMAT}: upgrade firstview"
        )
    return manifest


def read_extra(folder: Path, name: str) -> bytes | None:
    """One of a model's files, or None if it has no such file."""
    checksum = read_manifest(folder).files.get(name)
    if checksum is None:
        return None
    data = (folder / name).read_bytes() if (folder / name).is_file() else None
    if data is None or xxh3_64_hexdigest(data) != checksum:
        raise InputError(f"{folder / name} is missing or damaged: copy the model again, or train a new one")
    return data


def read_products(folder: Path) -> list[Product]:
    """Every SKU of the catalog and the log, most popular first, without vectors."""
    return msgspec.msgpack.decode(read_extra(folder, PRODUCTS) or b"\x90", type=list[Product])
