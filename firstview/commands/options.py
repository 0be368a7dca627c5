"""The options that name a log, shared by every command that reads one."""

import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from recommender.progress import Progress, quiet

if TYPE_CHECKING:
    from recommender.logs import Log


def _option(name: str, metavar: str, text: str) -> Any:
    return Option(name, metavar=metavar, help=text, rich_help_panel="Reading logs", show_default=False)


@dataclass(frozen=True)
class LogOptions:
    paths: Annotated[
        list[Path],
        Argument(metavar="LOG...", help="CSV, TSV, JSON Lines or Parquet files, plain or gzip, or folders."),
    ]
    catalog: Annotated[Path | None, _option("--catalog", "FILE", "The shop's products.")] = None

    def read(self, progress: Progress = quiet) -> "Log":
        """Read the log, and say on standard error what became of its rows."""
        from recommender.logs import read_log

        log = read_log(self.paths, self.catalog, progress=progress)
        print(*log.tally.lines("event"), sep="\n", file=sys.stderr)
        return log


def reads_logs(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `LogOptions` in place of the command's first parameter."""
    shared = inspect.signature(LogOptions).parameters
    _, *own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*shared.values(), *own)]

    @functools.wraps(command)
    def wrapper(**values: Any) -> None:
        command(LogOptions(**{name: values.pop(name) for name in shared if name in values}), **values)

    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper
