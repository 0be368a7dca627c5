"""Evaluates a model on a log that it has not seen."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import BinaryIO

import polars as pl
from msgspec import json

from recommender.catalog import Catalog
from recommender.evaluation.collected import Collected
from recommender.evaluation.findings import report
from recommender.evaluation.judge import Judge
from recommender.evaluation.report import Report
from recommender.evaluation.tasks import Question, questions
from recommender.evaluation.timeline import refreshing
from recommender.logs import Log, iter_sessions
from recommender.model import Model
from recommender.progress import Progress, quiet
from schemas.errors import InputError
from schemas.lists import Item, Recommendations
from schemas.settings import Settings

DEFAULTS = Settings()

_encode = json.Encoder().encode


def check_unseen(log: Log, model: Model) -> None:
    if log.events.is_empty():
        raise InputError("The log has no events to evaluate on.")
    if overlap := model.trained_on(log.events):
        end = datetime.fromtimestamp(model.trained_until // 1000 + 1, UTC)
        raise InputError(
            f"The model was trained on {overlap:,} of this log's sessions, so its figures would flatter it. "
            f"Evaluate on later sessions, as with --from {end:%Y-%m-%dT%H:%M:%SZ}, or train with --until."
        )


def evaluate(
    log: Log,
    model: Model,
    catalog: Catalog,
    settings: Settings = DEFAULTS,
    *,
    refresh_ms: int | None = None,
    rivals: Mapping[str, Model] | None = None,
    served: Collected | None = None,
    lists: BinaryIO | None = None,
    progress: Progress = quiet,
) -> Report:
    """Judge every list beside the baselines and `rivals`, and write it to `lists`.

    With `refresh_ms` the model learns the log as it goes. `served` lists take the place of those made here.
    """
    check_unseen(log, model)

    def outlet(made: Recommendations) -> Sequence[Item]:
        found = served.take(made) if served else made
        if found and lists:
            lists.write(_encode(found) + b"\n")
        return found.items if found else ()

    judge = Judge(model, catalog, settings, rivals or {}, outlet)
    asked = _questions(log.events, model, settings.first_view_only, progress)
    for period in refreshing(asked, log.events, model, refresh_ms) if refresh_ms else [asked]:
        judge.answer(period)
    for stray in served.rest() if served else ():
        if lists:
            lists.write(_encode(stray) + b"\n")

    found = report(log, model, catalog, judge)
    if served and served.differences:
        found.notes.append(f"{served.differences:,} lists from Kafka DIFFER from those made offline.")
    elif served:
        found.notes.append(f"All {found.lists:,} lists came through Kafka, and equal those made offline.")
    if refresh_ms:
        every = timedelta(milliseconds=refresh_ms)
        found.notes.append(
            f"Model, blend and popularity were refreshed every {every}, from earlier events only."
        )
    if settings.first_view_only:
        found.notes.append("Sessions get only their first-view list, so there is no `next` task.")
    return found


def _questions(
    events: pl.DataFrame, model: Model, first_view_only: bool, progress: Progress
) -> Iterator[Question]:
    for session in progress(iter_sessions(events), "Evaluating", events["session_id"].n_unique()):
        for revision, (request, cases) in enumerate(asked := questions(session, model.product), 1):
            request.revision = revision
            if first_view_only and request.trigger == "first_view":
                yield Question(request, [case for case in cases if case.task != "next"])
        if not first_view_only:
            yield from asked
