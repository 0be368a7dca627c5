"""Runs every module of this package that has a `run(bench)` function."""

import os
import pkgutil
import platform
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

import benchmarks
from benchmarks.bench import Bench
from firstview.processes import interrupt_on_termination

_HELPERS = ("__main__", "bench", "visitors")
NAMES = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name not in _HELPERS]


def main(
    shop: Annotated[
        Path | None,
        typer.Argument(
            exists=True,
            file_okay=False,
            help="A folder with history.*, a later test.* and maybe catalog.*. By default, a generated shop.",
        ),
    ] = None,
    only: Annotated[list[str] | None, typer.Option(help=f"Any of: {', '.join(NAMES)}.")] = None,
    seconds: Annotated[float, typer.Option(min=1, help="How long each load lasts.")] = Bench.seconds,
    rate: Annotated[list[int] | None, typer.Option(min=1, help="A load, in lists a second.")] = None,
    model: Annotated[Path | None, typer.Option(exists=True, help="A model trained on the history.")] = None,
) -> None:
    """Measure firstview on this machine, which should be otherwise idle."""
    if unknown := set(only or ()) - set(NAMES):
        raise typer.BadParameter(f"{', '.join(unknown)} is none of {', '.join(NAMES)}", param_hint="--only")
    if shop and not (any(shop.glob("history*")) and any(shop.glob("test*"))):
        raise typer.BadParameter(f"{shop} needs a history file and a test file", param_hint="SHOP")
    print(f"{shop or 'A generated shop'}; {os.cpu_count()} cores, Python {platform.python_version()}")
    with ExitStack() as exits:
        work = Path(exits.enter_context(TemporaryDirectory(prefix="firstview-bench-")))
        bench = Bench(shop or _generate(work / "shop"), work, exits, seconds, tuple(rate or ()), model)
        for name in only or NAMES:
            module = import_module(f"benchmarks.{name}")
            if hasattr(module, "run") and (only or getattr(module, "BY_DEFAULT", True)):
                print(f"\n{name}: {(module.__doc__ or '').splitlines()[0]}", flush=True)
                module.run(bench)


def _generate(folder: Path) -> Path:
    from recommender.generate import generate_shop

    log = generate_shop(sessions=30_000, products=2_000)
    cut = int(log.events["timestamp"].quantile(0.8) or 0)
    folder.mkdir()
    log.between(None, cut).events.write_parquet(folder / "history.parquet")
    log.between(cut, None).events.write_parquet(folder / "test.parquet")
    log.catalog.write_parquet(folder / "catalog.parquet")
    return folder


if __name__ == "__main__":
    interrupt_on_termination()
    typer.run(main)
