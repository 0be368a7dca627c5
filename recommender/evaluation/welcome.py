"""The report's part on returning shoppers."""

import polars as pl

from recommender.evaluation.layout import Bar, Bars, Lines, Section, Table
from recommender.logs import Log
from recommender.model import Model
from recommender.progress import Progress, quiet
from recommender.returning.classifier import FILE, read_classifier
from recommender.returning.examples import examples_of
from recommender.returning.marks import marks_of
from recommender.returning.scores import WelcomeScores, score
from schemas.settings import Settings

NO_CANDIDATES = "Welcome lists are not scored: no user came back after buying a product on two days."
NO_HISTORY = "Users' histories begin with this log. --history names the one before it."


def judge_welcome(
    log: Log, earlier: Log | None, model: Model, settings: Settings, progress: Progress = quiet
) -> tuple[WelcomeScores | None, list[str]]:
    """The scores of the log's visits, and notes on them. `earlier` only adds to users' histories."""
    since = int(log.events["timestamp"][0])
    logs = [earlier.between(None, since), log] if earlier else [log]
    marks = pl.concat(marks_of(each.events.lazy()).cast({pl.Categorical: pl.String}) for each in logs)
    classifier = read_classifier(model.extras.get(FILE))
    zone = classifier.time_zone if classifier else settings.time_zone
    examples = examples_of(marks, model.product, zone, since, progress)
    notes = ([] if examples else [NO_CANDIDATES]) + ([] if earlier else [NO_HISTORY])
    return score(examples, classifier, settings.welcome_threshold) if examples else None, notes


def welcome_section(found: WelcomeScores) -> Section:
    serving = next(iter(found.probabilities))
    text = (
        f"Which products of two earlier days does a user buy on the day that they return? {found.visits:,} "
        f"visits had {found.candidates:,} such candidates, and {found.bought:,} were bought. Lists go by the "
        f"{serving}. Reach is the share of those visits that get a list."
    )
    errors = {
        method: [f"{figure:.3f}" for figure in (of.expected_calibration_error, of.mae, of.rmse)]
        for method, of in found.probabilities.items()
    }
    methods = Table(
        ["", "average precision", "calibration error", "MAE", "RMSE"],
        [
            [name, f"{value:.3f}", *errors.get(name, [""] * 3)]
            for name, value in found.average_precision.items()
        ],
    )
    cuts = Table(
        ["", "threshold", "precision", "recall", "reach"],
        [
            [method, *map(_percent, (cut.threshold, cut.precision, cut.recall, cut.reach))]
            for method, of in found.probabilities.items()
            for cut in of.thresholds
        ],
    )
    bars = [Bar(name, value, stressed=name == serving) for name, value in found.average_precision.items()]
    lines = {
        name: [(bin.predicted, bin.bought) for bin in of.bins] for name, of in found.probabilities.items()
    }
    calibration = Lines(
        "Calibration: share bought", lines | {"perfect": [(0, 0), (1, 1)]}, ("probability 0", "1")
    )
    return Section("Welcome", text, [methods, cuts], [Bars("average precision", bars), calibration])


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
