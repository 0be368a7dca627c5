"""What all parts of an index share: they grow, and they are saved as plain arrays."""

from collections.abc import Iterable, Iterator, Mapping

import msgspec
import numpy as np

from recommender.kernels import Array
from recommender.scored import MAX_ID
from schemas.errors import InputError

Steps = Iterator[None]
"""Work that pauses often, so that a scorer can make lists in between."""


def finish(steps: Steps) -> None:
    for _ in steps:
        pass


def grown(array: Array, rows: int) -> Array:
    """The array with at least this many rows, the new ones zero. Growth by a share keeps appends cheap."""
    if rows <= len(array):
        return array
    larger = np.zeros((max(rows, len(array) * 9 // 8), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


class Part:
    """Saves and restores those of its public attributes that are arrays or other parts."""

    def dump(self) -> dict[str, Array]:
        arrays = {}
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray) and not name.startswith("_"):
                arrays[name] = value
        for name, part in self._parts():
            arrays |= {f"{name}.{key}": array for key, array in part.dump().items()}
        return arrays

    def restore(self, arrays: Mapping[str, Array], prefix: str = "") -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray) and not name.startswith("_"):
                # Our own dtype object, as Numba dispatches on its identity.
                setattr(self, name, arrays[prefix + name].view(value.dtype))
        for name, part in self._parts():
            part.restore(arrays, f"{prefix}{name}.")

    def _parts(self) -> Iterable[tuple[str, "Part"]]:
        for name, value in vars(self).items():
            if isinstance(value, Part):
                yield name, value
            elif isinstance(value, dict):
                yield from ((f"{name}.{key}", part) for key, part in value.items())


class Vocabulary(Part):
    """Numbers names as they appear. The first `reserved` ids have no name; 0 stands for an unknown one."""

    def __init__(self, reserved: int = 1) -> None:
        self.names = [""] * reserved
        self.ids: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.names)

    def add(self, name: str) -> int:
        id = self.ids.get(name)
        if id is None:
            if len(self.names) > MAX_ID:
                raise InputError(f"a model holds at most {MAX_ID:,} products, and as many words")
            id = self.ids[name] = len(self.names)
            self.names.append(name)
        return id

    def add_all(self, names: Iterable[str]) -> Array:
        return np.fromiter(map(self.add, names), np.int32)

    def add_while_room(self, names: Iterable[str], room: int) -> Array:
        return np.array(
            [self.add(name) if len(self.names) <= room else self.ids.get(name, 0) for name in names], np.int32
        )

    def dump(self) -> dict[str, Array]:
        aliases = {name: id for name, id in self.ids.items() if self.names[id] != name}
        return {"names": np.frombuffer(msgspec.msgpack.encode((self.names, aliases)), np.uint8)}

    def restore(self, arrays: Mapping[str, Array], prefix: str = "") -> None:
        self.names, aliases = msgspec.msgpack.decode(arrays[prefix + "names"].data)
        self.ids = {name: id for id, name in enumerate(self.names) if name} | aliases
