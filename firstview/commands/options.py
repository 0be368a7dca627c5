"""The options that name a log, shared by every command that reads one."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from recommender.progress import Progress, quiet
from schemas.errors import InputError

if TYPE_CHECKING:
    from polars import DataFrame

    from recommender.logs import Dialect, Log
    from recommender.logs.tally import Tally


def _option(name: str, metavar: str, text: str) -> Any:
    return Option(name, metavar=metavar, help=text, show_default=False)


@dataclass(frozen=True)
class LogOptions:
    paths: Annotated[
        list[Path],
        Argument(metavar="LOG", help="CSV, TSV, JSON Lines or Parquet files, plain or gzip, or folders."),
    ]
    catalog: Annotated[Path | None, _option("--catalog", "FILE", "The shop's products.")] = None
    start: Annotated[
        str | None, _option("--from", "TIME", "Keep the sessions that begin then or later, as 2024-03-04.")
    ] = None
    until: Annotated[str | None, _option("--until", "TIME", "Keep the sessions that begin before then.")] = (
        None
    )
    columns: Annotated[
        list[str] | None, _option("--column", "OURS=THEIRS", "Name a column, as sku=item_id. Repeatable.")
    ] = None
    actions: Annotated[
        list[str] | None, _option("--action", "OURS=THEIRS", "Name an action, as view=pdp. Repeatable.")
    ] = None
    date_format: Annotated[
        str | None,
        _option("--date-format", "FORMAT", "As '%d/%m/%Y %H:%M', or an epoch's unit: s, ms, us, ns."),
    ] = None
    time_zone: Annotated[
        str | None,
        _option(
            "--time-zone", "ZONE", "The shop's zone, as Europe/Berlin, and that of dates that name none."
        ),
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None, _option("--decimal", "MARK", "The decimal mark, where 1,234 is ambiguous.")
    ] = None

    def read(self, progress: Progress = quiet) -> "Log":
        """Read the log into memory, and say on standard error what became of its rows."""
        from recommender.logs import read_log

        period = self._period()
        whole = read_log(self.paths, self.catalog, self._dialect(), progress)
        log = whole.between(*period)
        self._report(log.tally, log.catalog_tally)
        self._report_period(log.events.height, whole.events.height)
        return log

    def stream(self, progress: Progress = quiet) -> Iterator["DataFrame"]:
        """The same events in time order, a slice at a time, in bounded memory."""
        from recommender.logs.reader import Reader
        from recommender.logs.stream import through_disk

        reader = Reader(self._dialect())
        count = 0
        try:
            for rows in through_disk(reader.events(self.paths, None, progress), reader.tally, self._period()):
                count += rows.height
                yield rows
        except GeneratorExit:  # a slow replay is often stopped early
            self._report(reader.tally)
            raise
        self._report(reader.tally)
        self._report_period(count, reader.tally.kept)

    def _dialect(self) -> "Dialect":
        from recommender.logs import Dialect
        from schemas.layouts import Aliases

        aliases = Aliases(self.columns or (), self.actions or ())
        return Dialect(aliases, self.date_format, self.time_zone, self.decimal)

    def _period(self) -> tuple[int | None, int | None]:
        from recommender.logs.times import parse_time

        start, end = (parse_time(text, self.time_zone) if text else None for text in (self.start, self.until))
        if start is not None and end is not None and start >= end:
            raise InputError(f"--from {self.start} is not before --until {self.until}.")
        return start, end

    def _report(self, events: "Tally", catalog: "Tally | None" = None) -> None:
        print(*events.lines("event"), sep="\n", file=sys.stderr)
        if catalog and (catalog.read or catalog.notes):
            print(*catalog.lines("catalog"), sep="\n", file=sys.stderr)

    def _report_period(self, inside: int, total: int) -> None:
        if total and not inside:
            raise InputError("No session begins in that period. `firstview inspect` shows the log's dates.")
        if self.start or self.until:
            print(f"{inside:,} of the {total:,} events are in sessions of that period.", file=sys.stderr)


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
