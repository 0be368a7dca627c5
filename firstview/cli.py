"""The `firstview` command."""

import os
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated

import typer

from firstview.processes import BAD_INPUT, interrupt_on_termination
from schemas.errors import InputError

COMMANDS = (
    "demo",
    "train",
    "evaluate",
    "replay",
    "catalog",
    "serve",
    "worker",
    "inspect",
    "generate",
    "topics",
    "models",
    "experiment",
    "coveo",
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"firstview {version('firstview')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A real-time recommender for online shops. Start with `firstview demo`."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,  # Importing Rich would double the time that --help takes.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in COMMANDS:
        command = getattr(import_module(f"firstview.commands.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    interrupt_on_termination()
    # LightGBM's threads would spin while they wait, which all but stops training on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A shop's text may not fit the locale.
    try:
        build_app()(prog_name="firstview")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
