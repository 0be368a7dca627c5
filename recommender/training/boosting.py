"""Fits LightGBM to examples."""

from collections.abc import Sequence
from typing import Any

import lightgbm
import numpy as np

from recommender.model import Model
from recommender.progress import Progress
from recommender.ranking.trees import Ranker
from recommender.training.examples import Examples
from recommender.training.lessons import BOUGHT, CARTED, NEXT, SOON
from recommender.training.objective import published_gradients

GAINS = {SOON: 1, NEXT: 3, CARTED: 2, BOUGHT: 4}

_PARAMETERS = {
    "num_leaves": 31,
    "max_depth": 8,
    "min_data_in_leaf": 100,
    "lambda_l2": 1.0,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 0,
    "verbosity": -1,
}


def boost(model: Model, examples: Sequence[Examples], progress: Progress) -> Ranker | None:
    """None if the examples are too few to split."""
    if not any(len(each.sizes) for each in examples):
        return None
    recipe = model.recipe
    labels = np.concatenate([each.labels for each in examples])
    sizes = np.concatenate([each.sizes for each in examples])
    gains = sum(gain * (labels & flag > 0) for flag, gain in GAINS.items())
    parameters: dict[str, Any] = _PARAMETERS | {"learning_rate": recipe.learning_rate}
    if recipe.objective == "published":
        parameters |= {"objective": "none"}
    else:
        parameters |= {
            "objective": recipe.objective,
            "label_gain": list(range(sum(GAINS.values()) + 1)),
            "feature_fraction": 0.4,
        }
    features = np.concatenate([each.features for each in examples])
    data = lightgbm.Dataset(
        features, gains, group=sizes, feature_name=model.features.names, params=parameters
    )
    if not any(data.construct().feature_num_bin(name) for name in model.features.names):
        return None
    booster = lightgbm.Booster(parameters, data)

    def gradients(scores: Any, _: Any) -> Any:
        return published_gradients(scores, labels, sizes)

    for _ in progress(range(recipe.trees), "Growing trees"):
        if booster.update(fobj=gradients if recipe.objective == "published" else None):
            break
    return Ranker(booster.model_to_string()) if booster.feature_importance().any() else None
