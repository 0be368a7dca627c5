"""Fits LightGBM to examples, once for each head. A head starts from the scores of the earlier ones."""

from collections.abc import Sequence
from typing import Any

import lightgbm
import numpy as np

from recommender.kernels import Array
from recommender.model import Model
from recommender.progress import Progress
from recommender.ranking.ranker import SEPARATOR, Ranker
from recommender.ranking.trees import Trees
from recommender.recipe import Gains, Head
from recommender.training.examples import Examples
from recommender.training.lessons import BOUGHT, CARTED, NEXT, SOON
from recommender.training.objective import published_gradients, softmax_gradients

MIN_GROUPS = 100
"""With fewer, a second head would be mostly noise."""

_GRADIENTS = {"softmax": softmax_gradients, "published": published_gradients}
_ALWAYS = {
    "max_depth": 8,
    "min_data_in_leaf": 100,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
_RANDOMISED = {"extra_trees": True, "feature_fraction": 0.3, "max_bin": 63, "max_delta_step": 2.0}


def boost(model: Model, examples: Sequence[Examples], progress: Progress) -> Ranker | None:
    """None if the examples are too few to split. A shop that reports no purchases gets one head."""
    texts: list[str] = []
    for head in model.recipe.heads:
        gains = [_gains(each, head.gains) for each in examples]
        taught = [_teaches(each.sizes, gain) for each, gain in zip(examples, gains, strict=True)]
        if sum(map(np.count_nonzero, taught)) < (MIN_GROUPS if texts else 1):
            break
        kept = [each.of_groups(groups) for each, groups in zip(examples, taught, strict=True)]
        if not (text := _grow(model, head, [each for each in kept if len(each.sizes)], texts, progress)):
            break
        texts.append(text)
    return Ranker(SEPARATOR.join(texts)) if texts else None


def _gains(examples: Examples, gains: Gains) -> Array:
    """The products that share an outcome in a group share its gain, by the root of their number.

    A wish is in all of its session's lessons before it. The nth counts 1 / n, or long sessions would rule.
    """
    starts, total = examples.sizes.cumsum() - examples.sizes, np.zeros(len(examples.labels), np.float32)
    for outcome, gain in (
        (SOON, gains.soon),
        (NEXT, gains.next),
        (CARTED, gains.carted / examples.numbers),
        (BOUGHT, gains.bought / examples.numbers),
    ):
        had = (examples.labels & outcome > 0).astype(np.float32)
        total += had * (gain / np.sqrt(np.add.reduceat(had, starts).clip(1))).repeat(examples.sizes)
    return total


def _teaches(sizes: Array, gains: Array) -> Array:
    """Whether each group has a better and a worse example."""
    starts = sizes.cumsum() - sizes
    differs: Array = np.maximum.reduceat(gains, starts) > np.minimum.reduceat(gains, starts)
    return differs


def _grow(
    model: Model, head: Head, examples: Sequence[Examples], earlier: Sequence[str], progress: Progress
) -> str | None:
    gains = np.concatenate([_gains(each, head.gains) for each in examples])
    sizes = np.concatenate([each.sizes for each in examples])
    # A sampled example stands for those left out. Without this, deep candidates would seem too good.
    start = np.log(np.concatenate([each.stands_for for each in examples]))
    for trees in map(Trees, earlier):
        start += np.concatenate([trees.predict(each.features.T.copy()) for each in examples])
    is_ours = model.recipe.objective in _GRADIENTS
    parameters: dict[str, Any] = {
        **_ALWAYS,
        **(_RANDOMISED if head.randomised else {}),
        "objective": "none" if is_ours else model.recipe.objective,
        "label_gain": list(range(31)),
        "num_leaves": head.leaves,
        "lambda_l2": head.l2,
        "learning_rate": head.rate,
    }
    data = lightgbm.Dataset(
        [each.features for each in examples],
        np.ceil(10 * gains).clip(0, 30),
        group=sizes,
        init_score=start,
        feature_name=model.features.names,
        params=parameters,
    )
    if not any(map(data.construct().feature_num_bin, model.features.names)):
        return None
    booster = lightgbm.Booster(parameters, data)

    def objective(scores: Array, _: lightgbm.Dataset) -> tuple[Array, Array]:
        return _GRADIENTS[model.recipe.objective](scores, gains, sizes)

    for _ in progress(range(head.trees), f"Growing the trees for '{head.name}'"):
        booster.update(fobj=objective if is_ours else None)
    return booster.model_to_string() if booster.feature_importance().any() else None
