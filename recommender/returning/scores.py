"""How good the probabilities are, beside simple rules."""

import numpy as np
from msgspec import Struct

from recommender.returning.classifier import Classifier
from recommender.returning.examples import Examples
from recommender.returning.features import SHARE
from recommender.returning.history import Array

THRESHOLDS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.5)
BINS = 10
CLASSIFIER, SHARE_RULE = "classifier", "share of visits"
COUNT_RULES = {"frequency": "count_all", "same weekday": "count_weekday"}


class Cut(Struct):
    """What a threshold lets through. `reach` is the share of visits with a candidate that get a list."""

    threshold: float
    precision: float | None
    recall: float
    reach: float


class Bin(Struct):
    candidates: int
    predicted: float
    bought: float


class Calibration(Struct):
    mae: float
    rmse: float
    expected_calibration_error: float
    bins: list[Bin]
    thresholds: list[Cut]


class WelcomeScores(Struct):
    """The first method is the one that would serve. Counts order products, but are no probabilities."""

    visits: int
    candidates: int
    bought: int
    average_precision: dict[str, float]
    probabilities: dict[str, Calibration]


def score(examples: Examples, classifier: Classifier | None, threshold: float) -> WelcomeScores:
    wanted, methods = examples.wanted, {SHARE_RULE: examples.feature(SHARE)}
    if classifier:
        products = map(examples.product_names.__getitem__, examples.products)
        methods = {CLASSIFIER: classifier.predict(examples.features, products)} | methods
    counts = {name: examples.feature(feature) for name, feature in COUNT_RULES.items()}
    thresholds = sorted({*THRESHOLDS, threshold})
    return WelcomeScores(
        len(np.unique(examples.visits)),
        len(wanted),
        int(wanted.sum()),
        {name: average_precision(scores, wanted) for name, scores in (methods | counts).items()},
        {name: _calibration(found, examples, thresholds) for name, found in methods.items()},
    )


def average_precision(scores: Array, wanted: Array) -> float:
    """Over the candidates of all visits together. Equal scores pass or fail as one."""
    _, level = np.unique(-scores, return_inverse=True)
    hits = np.bincount(level, wanted)
    return float(hits @ (hits.cumsum() / np.bincount(level).cumsum()) / max(1, hits.sum()))


def rmse(probabilities: Array, wanted: Array) -> float:
    return float(np.sqrt(np.mean((probabilities - wanted) ** 2)))


def _calibration(found: Array, examples: Examples, thresholds: list[float]) -> Calibration:
    wanted, place = examples.wanted, np.minimum(found * BINS, BINS - 1).astype(int)
    groups = (place == number for number in np.unique(place))
    bins = [Bin(int(rows.sum()), float(found[rows].mean()), float(wanted[rows].mean())) for rows in groups]
    error = sum(each.candidates * abs(each.predicted - each.bought) for each in bins) / len(wanted)
    cuts = [_cut(threshold, found > threshold, examples) for threshold in thresholds]
    return Calibration(float(np.abs(found - wanted).mean()), rmse(found, wanted), error, bins, cuts)


def _cut(threshold: float, passed: Array, examples: Examples) -> Cut:
    wanted, visits = examples.wanted, examples.visits
    precision = float(wanted[passed].mean()) if passed.any() else None
    recall = float(wanted[passed].sum() / max(1, wanted.sum()))
    return Cut(threshold, precision, recall, len(np.unique(visits[passed])) / len(np.unique(visits)))
