import contextlib
from typing import Annotated

import typer

from firstview.commands.flags import Config


def demo(
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65534, help="For the storefront; the gateway takes the next. Default: any."),
    ] = None,
    visitors: Annotated[int, typer.Option(min=0, max=200, help="Generated visitors at a time.")] = 16,
    config: Config = None,
) -> None:
    """Train on a generated shop, start everything, and open it to visitors, until Ctrl-C."""
    with contextlib.suppress(KeyboardInterrupt):
        from firstview.demo.run import run_demo
        from schemas.settings import load_settings

        run_demo(load_settings(config), port, visitors)
