"""Rewrites the tables of settings.md from the code: `make docs`."""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import fields
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
from typer import Context
from typer.main import get_command

from firstview.cli import build_app
from firstview.commands.options import LogOptions
from schemas.settings import Settings

PAGE = Path(__file__).with_name("settings.md")
MARKER = "<!-- `make docs` writes what follows. -->"
CLI = get_command(build_app())
LOG_FLAGS = {field.name for field in fields(LogOptions)} - {"paths"}


def page() -> str:
    introduction = PAGE.read_text().partition(MARKER)[0]
    return "\n".join([introduction + MARKER, *_settings(), *_commands(), ""])


def _settings() -> Iterator[str]:
    for group in reversed(Settings.__bases__):
        body = ast.parse(inspect.getsource(group)).body[0].body
        meanings = {
            field.target.id: text.value.value
            for field, text in pairwise(body)
            if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
        }
        yield f"\n### {group.__doc__.partition('.')[0]}\n\n| Setting | Default | Meaning |\n|---|---|---|"
        for name, default in vars(group()).items():
            shown = "" if default is None else f"`{msgspec.json.encode(default).decode()}`"
            yield _row(f"`{name}`", shown, meanings.get(name, ""))


def _commands() -> Iterator[str]:
    yield "\n## Commands"
    log_flags = {}
    for name, command in _leaves("firstview", CLI):
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        usage = [each.metavar or each.name.upper() for each in arguments]
        reads_logs = {each.name for each in command.params} >= LOG_FLAGS
        shared = {each.name: each for each in command.params if reads_logs and each.name in LOG_FLAGS}
        log_flags |= shared
        yield f"\n### `{' '.join([name, *usage])}`\n\n{inspect.cleandoc(command.help)}"
        yield from _flags([each for each in command.params if each.name not in shared])
        if shared:
            yield "\nIt also takes the [flags for reading logs](#flags-for-reading-logs)."
    yield "\n### Flags for reading logs"
    yield from _flags(list(log_flags.values()))


def _leaves(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    children = getattr(command, "commands", {})
    if not children or command.invoke_without_command:
        yield name, command
    for word, child in children.items():
        yield from _leaves(f"{name} {word}", child)


def _flags(parameters: list[Any]) -> Iterator[str]:
    if parameters:
        yield "\n| Takes | Meaning |\n|---|---|"
    for each in parameters:
        usage, meaning = each.get_help_record(Context(CLI))
        yield _row(f"`{usage}`", meaning)


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    PAGE.write_text(page())
