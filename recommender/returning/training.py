"""Fits the classifier, and keeps it only if it beats the share-of-visits rule."""

import lightgbm
import numpy as np
import polars as pl

from recommender.model import Model
from recommender.progress import Progress, quiet
from recommender.returning.classifier import FILE, UNKNOWN, Classifier
from recommender.returning.examples import Examples, examples_of
from recommender.returning.features import SHARE
from recommender.returning.history import Array
from recommender.returning.marks import marks_of
from recommender.returning.scores import rmse

MAX_PURCHASES = 3_000_000
"""Past this, only a sample of the users is read."""
MIN_OUTCOMES = 200
"""It takes this many candidates that were bought again, and as many that were not."""
MIN_USERS = 5
"""A product with fewer regulars gets no record: it would describe them rather than it."""
FOLDS = 5
TREES = 250
HELD_BACK = 0.1

_RULE = "welcome lists go by the share of a user's visits."
_PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.08,
    "num_leaves": 31,
    "feature_fraction": 0.5,
    "lambda_l2": 10.0,
    "max_bin": 63,
    "early_stopping_round": 25,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 0,
    "verbosity": -1,
}


def add_classifier(model: Model, events: pl.DataFrame, zone: str, progress: Progress = quiet) -> str:
    """Put a classifier among the model's extras if the events support one, and say what happened.

    There is nothing to say if no user comes back after buying a product on two days.
    """
    one_in = (
        1 + int(((events["type"] == "purchase") & events["user_id"].is_not_null()).sum()) // MAX_PURCHASES
    )
    examples = examples_of(marks_of(events.lazy(), one_in), model.product, zone, progress=progress)
    if examples is None:
        return ""
    classifier, note = fit(examples, zone)
    if classifier:
        model.extras[FILE] = classifier.to_bytes()
    return note


def fit(examples: Examples, zone: str) -> tuple[Classifier | None, str]:
    wanted = examples.wanted
    for count, what in ((wanted.sum(), "repeat purchases"), ((~wanted).sum(), "visits without a repeat")):
        if count < MIN_OUTCOMES:
            return None, f"Too few {what} for a welcome classifier ({count} of {MIN_OUTCOMES}), so {_RULE}"
    # A row's record comes from other users, or its own outcome would show in it.
    records = np.empty((len(wanted), len(UNKNOWN)), np.float32)
    for fold in range(FOLDS):
        own = examples.users % FOLDS == fold
        records[own] = _records(examples, ~own)[examples.products[own]]
    features, cut = np.hstack([examples.features, records]), round(len(wanted) * (1 - HELD_BACK))
    parameters = _PARAMETERS | {"min_data_in_leaf": min(200, max(20, cut // 100))}
    names = [*examples.feature_names, "product_frequency", "product_rate", "product_lift"]
    earlier = lightgbm.Dataset(features[:cut], wanted[:cut], feature_name=names, params=parameters)
    booster = lightgbm.train(parameters, earlier, TREES, [earlier.create_valid(features[cut:], wanted[cut:])])

    learnt = rmse(np.asarray(booster.predict(features[cut:])), wanted[cut:])
    ruled = rmse(examples.feature(SHARE)[cut:], wanted[cut:])
    note = f"On the latest visits the welcome classifier scored RMSE {learnt:.3f} and the rule {ruled:.3f}: "
    if learnt >= ruled:
        return None, note + _RULE
    everyone = zip(examples.product_names, _records(examples, np.ones_like(wanted)).tolist(), strict=True)
    known = {name: tuple(record) for name, record in everyone if not np.isnan(record[0])}
    return Classifier(zone, booster.model_to_string(), known), note + f"it is kept, in the time zone {zone}."


def _records(examples: Examples, rows: Array) -> Array:
    """Each product's `Record`, drawn towards the shop's average where its rows are few."""
    size, products = len(examples.product_names), examples.products[rows]
    wanted, shares = examples.wanted, examples.feature(SHARE)
    asked = np.bincount(products, minlength=size)
    bought = np.bincount(products, wanted[rows], size)
    expected = np.bincount(products, shares[rows], size) * wanted.sum() / shares.sum()
    records = np.column_stack(
        [
            asked / max(1, len(products)),
            (bought + 20 * wanted.mean()) / (asked + 20),
            (bought + 3) / (expected + 3),
        ]
    )
    pairs = np.unique(examples.users[rows].astype(np.int64) * size + products)
    records[np.bincount(pairs % size, minlength=size) < MIN_USERS] = UNKNOWN
    return records
