from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from firstview.commands.options import LogOptions, reads_logs

if TYPE_CHECKING:
    from polars import DataFrame

    from recommender.logs import Log
    from recommender.logs.survey import Survey

SHOWN_ROWS = 5


@reads_logs
def inspect(logs: LogOptions) -> None:
    """Show how a log was understood, and whether it is enough to train on."""
    from firstview.progress import progress_bars
    from recommender.logs.survey import survey

    with progress_bars() as progress:
        log = logs.read(progress)
    found = survey(log)
    for title, lines in {
        "Files": _files(log),
        "Events": _events(found),
        "First events": _first_rows(log.events),
        "Catalog": _catalog(log.catalog, found),
        "First products": _first_rows(log.catalog),
        "Verdict": found.verdict(),
    }.items():
        if lines:
            print(f"\n{title}", *lines, sep="\n  ")


def _files(log: "Log") -> list[str]:
    alike: dict[tuple[str, ...], list[str]] = {}
    for kind, tally in (("events", log.tally), ("catalog", log.catalog_tally)):
        for path, (match, unused) in tally.files.items():
            used = (
                ours if ours == theirs else f"{ours}={theirs!r}" for ours, theirs in match.columns.items()
            )
            lines = [f"{kind} in the {match.layout.name} layout", f"  used: {', '.join(used)}"]
            lines += [f"  not used: {', '.join(map(repr, unused))}"] if unused else []
            alike.setdefault(tuple(lines), []).append(str(path))
    lines = []
    for (heading, *columns), (first, *more) in alike.items():
        lines += [first + (f" and {len(more):,} more" if more else "") + f": {heading}", *columns]
    return lines


def _events(found: "Survey") -> list[str]:
    if found.first_ms is None or found.last_ms is None:
        return ["none"]
    return [
        f"from {_date(found.first_ms)} to {_date(found.last_ms)}",
        ", ".join(f"{count:,} {name}" for name, count in found.events.items()),
        f"{found.sessions:,} sessions: {found.browsing:,} with several products, {found.buying:,} with a "
        f"purchase; the longest has {found.longest:,} events",
        f"{found.products:,} products, {found.users:,} known users",
    ]


def _catalog(catalog: "DataFrame", found: "Survey") -> list[str]:
    if catalog.is_empty():
        return ["none"]
    filled = [f"{column.count():,} {column.name}" for column in catalog.drop("available") if column.count()]
    return [
        ", ".join([*filled, f"{catalog['available'].sum():,} available"]),
        f"has {found.listed:,} of the log's {found.products:,} products",
    ]


def _first_rows(frame: "DataFrame") -> list[str]:
    return [
        " ".join(f"{name}={_cell(name, value)}" for name, value in row.items() if value is not None)
        for row in frame.head(SHOWN_ROWS).iter_rows(named=True)
    ]


def _cell(name: str, value: Any) -> str:
    if isinstance(value, list):
        return f"[{len(value)} numbers]"
    if isinstance(value, str):
        return repr(value if len(value) <= 40 else value[:20] + "...")
    return _date(value) if name == "timestamp" else str(value)


def _date(ms: int) -> str:
    return f"{datetime.fromtimestamp(ms // 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"
