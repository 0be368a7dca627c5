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
            help="A folder with history.*, test.* and maybe catalog.*, or any log. Default: generated.",
        ),
    ] = None,
    only: Annotated[list[str] | None, typer.Option(help=f"Any of: {', '.join(NAMES)}.")] = None,
    seconds: Annotated[float, typer.Option(min=1, help="How long each load lasts.")] = Bench.seconds,
    rate: Annotated[list[int] | None, typer.Option(min=1, help="A load, in lists a second.")] = None,
    model: Annotated[Path | None, typer.Option(exists=True, help="A model trained on the history.")] = None,
    long: Annotated[
        bool | None, typer.Option("--long/--short", help="Load with one kind of session.")
    ] = None,
    session_seconds: Annotated[
        int, typer.Option(min=1, help="For `push`: a short one lets Redis reach its steady size.")
    ] = Bench.session_seconds,
) -> None:
    """Measure firstview on this machine, which should be otherwise idle."""
    if unknown := set(only or ()) - set(NAMES):
        raise typer.BadParameter(f"{', '.join(unknown)} is none of {', '.join(NAMES)}", param_hint="--only")
    print(f"{shop or 'A generated shop'}; {os.cpu_count()} cores, Python {platform.python_version()}")
    with ExitStack() as exits:
        work = Path(exits.enter_context(TemporaryDirectory(prefix="firstview-bench-")))
        shop = _with_history_and_test(shop, work / "shop")
        bench = Bench(shop, work, exits, seconds, tuple(rate or ()), model, session_seconds=session_seconds)
        if long is not None:
            bench.long_sessions = (long,)
        for name in only or NAMES:
            module = import_module(f"benchmarks.{name}")
            if hasattr(module, "run") and (only or getattr(module, "BY_DEFAULT", True)):
                print(f"\n{name}: {(module.__doc__ or '').splitlines()[0]}", flush=True)
                module.run(bench)


def _with_history_and_test(shop: Path | None, folder: Path) -> Path:
    """The shop if it has those two files. Any other log, or a generated one, is cut in two into `folder`."""
    from recommender.generate import generate_shop
    from recommender.logs import read_log

    if shop and any(shop.glob("history*")) and any(shop.glob("test*")):
        return shop
    log = read_log([shop]) if shop else generate_shop(sessions=30_000, products=2_000)
    cut = int(log.events["timestamp"].quantile(0.8) or 0)
    folder.mkdir()
    log.between(None, cut).events.write_parquet(folder / "history.parquet")
    log.between(cut, None).events.write_parquet(folder / "test.parquet")
    if log.catalog.height:
        log.catalog.write_parquet(folder / "catalog.parquet")
    return folder


if __name__ == "__main__":
    interrupt_on_termination()
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # As the command line does.
    typer.run(main)
