import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

from typer import Option

from firstview.commands.flags import Config
from firstview.commands.options import LogOptions, reads_logs
from schemas.errors import InputError


@reads_logs
def evaluate(
    logs: LogOptions,
    model: Annotated[Path, Option(metavar="FOLDER", help="A model trained on earlier sessions.")],
    lists: Annotated[Path | None, Option(metavar="FILE", help="Write every list as JSON Lines.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML page with plots.")] = None,
    json: Annotated[bool, Option("--json", help="Print JSON instead of tables.")] = False,
    via: Annotated[
        Literal["offline", "kafka"], Option(help="With kafka, the lists come from the real pipeline.")
    ] = "offline",
    ablation: Annotated[
        list[Path] | None,
        Option(metavar="LOG", help="The training log: retrain on it without metadata, and compare."),
    ] = None,
    config: Config = None,
) -> None:
    """Measure a model on later sessions, beside simple baselines."""
    from tempfile import TemporaryDirectory

    import msgspec

    from firstview.progress import progress_bars
    from recommender.catalog import Catalog
    from recommender.evaluation import run
    from recommender.evaluation.collected import Collected
    from recommender.folder import read_products
    from recommender.logs import iter_products
    from recommender.model import Model
    from schemas.settings import load_settings

    settings = load_settings(config)
    with ExitStack() as exits:
        progress = exits.enter_context(progress_bars())
        tested = Model.load(model)
        log = logs.read(progress)
        run.check_unseen(log, tested)
        inputs = [*logs.paths, *(ablation or ()), *model.iterdir(), *filter(None, [logs.catalog])]
        lists_file = exits.enter_context(_create(lists, inputs)) if lists else None
        inputs += filter(None, [lists])
        report_file = exits.enter_context(_create(report, inputs)) if report else None

        if logs.catalog:
            tested.upsert(list(iter_products(log.catalog)), live=False)
            model = Path(exits.enter_context(TemporaryDirectory(prefix="firstview-")), "model")
            tested.save(model)
        rivals, served = {}, None
        if ablation:
            from recommender.evaluation.ablation import NAME, without_metadata

            history = replace(logs, paths=ablation, catalog=None, start=None, until=None).read(progress)
            rivals[NAME] = without_metadata(tested, history, progress)
        if via == "kafka":
            from firstview.trial import through_kafka

            served = exits.enter_context(closing(Collected()))
            through_kafka(log.events, model, settings, served.add, progress)
        catalog = Catalog(read_products(model))
        found = run.evaluate(
            log, tested, catalog, settings, rivals=rivals, served=served, lists=lists_file, progress=progress
        )
        if report_file:
            from recommender.evaluation.page import page

            report_file.write(page(found).encode())

    if json:
        print(msgspec.json.format(msgspec.json.encode(found).decode()))
    else:
        from firstview.tables import print_sections
        from recommender.evaluation.layout import Section
        from recommender.evaluation.sections import overview, sections

        totals = ", ".join(f"{figure} {name}" for name, figure in overview(found).items())
        print_sections([Section(f"Model {found.model}", f"{totals}."), *sections(found)], found.notes)
    if served and served.differences:
        sys.exit(1)


def _create(path: Path, inputs: Sequence[Path]) -> BinaryIO:
    """Opened before the long work, so that a wrong name costs no time."""
    if path.is_file() and any(path.resolve().is_relative_to(other.resolve()) for other in inputs):
        raise InputError(f"This run also uses {path}, so it is not overwritten. Name another file.")
    try:
        return path.open("wb", buffering=1 << 20)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
