import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO, Literal

from typer import Option

from firstview.commands.flags import Config, Json
from firstview.commands.options import LogOptions, reads_logs
from recommender.progress import Progress
from schemas.errors import InputError

if TYPE_CHECKING:
    from recommender.logs import Log


@reads_logs
def evaluate(
    logs: LogOptions,
    model: Annotated[Path, Option(metavar="FOLDER", help="A model trained on earlier sessions.")],
    lists: Annotated[Path | None, Option(metavar="FILE", help="Write every list as JSON Lines.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML page with plots.")] = None,
    json: Json = False,
    via: Annotated[
        Literal["offline", "kafka"], Option(help="With kafka, the lists come from the real pipeline.")
    ] = "offline",
    refresh: Annotated[
        str | None,
        Option(
            metavar="EVERY", help="Learn from the log as it goes, as the trainer does: 30s, 5m, 1h or 1d."
        ),
    ] = None,
    ablation: Annotated[
        list[Path] | None,
        Option(metavar="LOG", help="The training log: retrain on it without metadata, and compare."),
    ] = None,
    history: Annotated[
        list[Path] | None,
        Option(metavar="LOG", help="An earlier log: what its users bought is known to welcome lists."),
    ] = None,
    config: Config = None,
) -> None:
    """Measure a model on later sessions, beside simple baselines."""
    from tempfile import TemporaryDirectory

    from firstview.progress import progress_bars
    from firstview.tables import print_json, print_sections
    from recommender.catalog import Catalog
    from recommender.evaluation import run
    from recommender.evaluation.collected import Collected
    from recommender.evaluation.welcome import judge_welcome
    from recommender.folder import read_products
    from recommender.logs import iter_products
    from recommender.model import Model
    from schemas.settings import load_settings

    refresh_ms = None if refresh is None else _milliseconds(refresh)
    if refresh and (ablation or via == "kafka"):
        raise InputError("--via kafka and --ablation judge a frozen model, so they cannot go with --refresh.")
    settings = load_settings(config, time_zone=logs.time_zone)
    with ExitStack() as exits:
        progress = exits.enter_context(progress_bars())
        tested = Model.load(model)
        log = logs.read(progress)
        run.check_unseen(log, tested)
        inputs = [
            *logs.paths,
            *(ablation or ()),
            *(history or ()),
            *model.iterdir(),
            *filter(None, [logs.catalog]),
        ]
        lists_file = exits.enter_context(_create(lists, inputs)) if lists else None
        inputs += filter(None, [lists])
        report_file = exits.enter_context(_create(report, inputs)) if report else None

        if log.catalog_tally.read:
            tested.upsert(list(iter_products(log.catalog)), live=False)
            model = Path(exits.enter_context(TemporaryDirectory(prefix="firstview-")), "model")
            tested.save(model)
        rivals, served = {}, None
        if refresh:
            rivals["frozen"] = Model.load(model)
        if ablation:
            from recommender.evaluation.ablation import NAME, without_metadata

            rivals[NAME] = without_metadata(tested, _whole(logs, ablation, progress), progress)
        if via == "kafka":
            from firstview.trial import through_kafka

            served = exits.enter_context(closing(Collected()))
            through_kafka(log.events, model, settings, served.add, progress)
        catalog = Catalog(read_products(model))
        found = run.evaluate(
            log,
            tested,
            catalog,
            settings,
            refresh_ms=refresh_ms,
            rivals=rivals,
            served=served,
            lists=lists_file,
            progress=progress,
        )
        if log.events["user_id"].count():
            past = history or (logs.paths if logs.start else None)
            earlier = _whole(logs, past, progress) if past else None
            found.welcome, notes = judge_welcome(log, earlier, tested, settings, progress)
            found.notes += notes
        if report_file:
            from recommender.evaluation.page import page

            report_file.write(page(found).encode())

    if json:
        print_json(found)
    else:
        from recommender.evaluation.layout import Section
        from recommender.evaluation.sections import overview, sections

        totals = ", ".join(f"{figure} {name}" for name, figure in overview(found).items())
        print_sections([Section(f"Model {found.model}", f"{totals}."), *sections(found)], found.notes)
    if served and served.differences:
        sys.exit(1)


def _milliseconds(duration: str) -> int:
    if not (match := re.fullmatch(r"([1-9][0-9]{0,5})([smhd])", duration)):
        raise InputError(
            f"--refresh takes a whole number and a unit, as 30s, 5m, 1h or 1d, not {duration!r}."
        )
    return int(match[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86_400}[match[2]] * 1000


def _whole(logs: LogOptions, paths: list[Path], progress: Progress) -> "Log":
    """Another log, read with the same flags."""
    return replace(logs, paths=paths, catalog=None, start=None, until=None).read(progress)


def _create(path: Path, inputs: Sequence[Path]) -> BinaryIO:
    """Opened before the long work, so that a wrong name costs no time."""
    if path.is_file() and any(path.resolve().is_relative_to(other.resolve()) for other in inputs):
        raise InputError(f"This run also uses {path}, so it is not overwritten. Name another file.")
    try:
        return path.open("wb", buffering=1 << 20)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
