"""Prints reports on standard output."""

from collections.abc import Iterable

from msgspec import json
from rich import box, table
from rich.console import Console

from recommender.evaluation.layout import Section

PIPE_WIDTH = 120


def print_json(report: object) -> None:
    print(json.format(json.encode(report).decode()))


def print_sections(sections: Iterable[Section], notes: Iterable[str] = ()) -> None:
    # Names come from users, so brackets and colons in them must not be read as markup.
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = PIPE_WIDTH
    for section in sections:
        console.print(section.title, style="bold")
        console.print(section.text, soft_wrap=not console.is_terminal)
        for part in section.tables:
            grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False)
            for number, name in enumerate(part.header):
                grid.add_column(name, justify="left" if number < part.labels else "right", overflow="fold")
            for row in part.rows:
                grid.add_row(*row)
            console.print("", grid)
        console.print()
    for note in notes:
        console.print(note, style="yellow", soft_wrap=not console.is_terminal)
