"""How long work reports its progress without knowing about terminals."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

T = TypeVar("T")


class Progress(Protocol):
    def __call__(self, items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]: ...


def quiet(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    return items
