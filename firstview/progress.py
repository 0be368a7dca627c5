"""Progress bars on standard error."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import length_hint
from typing import TypeVar

from rich import progress as bars
from rich.console import Console

from recommender.progress import Progress

T = TypeVar("T")


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A `Progress` that draws on a terminal. Elsewhere it names each step once, as it begins."""
    console = Console(stderr=True)
    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=Console().is_terminal,
        refresh_per_second=4,
    )
    named: set[str] = set()

    def draw(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
        task = display.add_task(description)
        try:
            yield from display.track(items, total or length_hint(items) or None, task_id=task)
        finally:
            display.remove_task(task)

    def name(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
        if description not in named:
            named.add(description)
            console.out(description, highlight=False)
        return items

    if console.is_terminal:
        with display:
            yield draw
    else:
        yield name
