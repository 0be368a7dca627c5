"""Flags that stand for settings. One that is left out is None, so the variable or the file decides."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The settings file.  [default: firstview.toml]")
]
Model = Annotated[
    str | None,
    typer.Option(metavar="FOLDER", help="A model from `train`. Without one, the shop starts from nothing."),
]
Data = Annotated[
    str | None, typer.Option(metavar="FOLDER", help="Where to keep what must outlast a restart.")
]
Host = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Where the gateway listens.  [default: 127.0.0.1]")
]
Port = Annotated[int | None, typer.Option(min=0, max=65535, help="The gateway's port.  [default: 8000]")]
Prefix = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The prefix of topics, groups and keys.  [default: firstview]"),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
