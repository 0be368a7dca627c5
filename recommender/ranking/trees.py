"""LightGBM's trees, evaluated across many candidates at once (QuickScorer).

Each split that a row fails rules out the leaves on its left. The leftmost leaf that remains is the row's.
So a split is one comparison and one AND over a tile of rows, which the compiler vectorises.
"""

from typing import Any

import lightgbm
import numpy as np
from numba.cpython.unsafe import numbers

from recommender.kernels import Array, kernel
from schemas.errors import InputError

trailing_zeros: Any = numbers.trailing_zeros

MAX_LEAVES = 32
TILE = 128
SPLIT = np.dtype([("input", "<u4"), ("threshold", "<f4"), ("keeps", "<u4")])


class Trees:
    def __init__(self, text: str) -> None:
        self.booster = lightgbm.Booster(model_str=text)
        trees = [tree["tree_structure"] for tree in self.booster.dump_model()["tree_info"]]
        inputs: dict[tuple[int, bool], int] = {}
        splits: list[tuple[int, float, int]] = []
        self._bounds = np.zeros(len(trees) + 1, np.uint32)
        self._leaves = np.zeros((len(trees), MAX_LEAVES), np.float32)
        for number, tree in enumerate(trees):
            leaves: list[float] = []
            _flatten(tree, inputs, splits, leaves)
            self._bounds[number + 1], self._leaves[number, : len(leaves)] = len(splits), leaves
        self._splits = np.array(splits, SPLIT)
        self._features = np.array([feature for feature, _ in inputs], np.int64)
        self._missing = np.array([-np.inf if goes_left else np.inf for _, goes_left in inputs], np.float32)

    def predict(self, features: Array) -> Array:
        """Score the columns of a float32 matrix that has a row for each feature."""
        return _predict(features, self._features, self._missing, self._splits, self._bounds, self._leaves)

    def contributions(self, features: Array) -> Array:
        """For each candidate, what each feature added to its score."""
        return np.asarray(self.booster.predict(features.T, pred_contrib=True, num_threads=1))[:, :-1]


def warm_trees(features: Array) -> Array:
    """A ranker may arrive while we serve, so load its kernel now: with no trees."""
    inputs, missing, bounds = np.zeros(0, np.int64), np.zeros(0, np.float32), np.zeros(1, np.uint32)
    return _predict(
        features, inputs, missing, np.zeros(0, SPLIT), bounds, np.zeros((0, MAX_LEAVES), np.float32)
    )


def _flatten(
    node: dict[str, Any],
    inputs: dict[tuple[int, bool], int],
    splits: list[tuple[int, float, int]],
    leaves: list[float],
) -> None:
    """An input is a feature with the side that its missing values take, so splits need not know of NaN."""
    if "leaf_value" in node:
        leaves.append(node["leaf_value"])
        return
    first = len(leaves)
    _flatten(node["left_child"], inputs, splits, leaves)
    if node["decision_type"] != "<=" or node["missing_type"] == "Zero" or len(leaves) >= MAX_LEAVES:
        raise InputError(f"a ranker must have numeric splits and at most {MAX_LEAVES} leaves a tree")
    # A feature that was never missing in training reads NaN as 0.
    missing_goes_left = node["default_left"] if node["missing_type"] == "NaN" else node["threshold"] >= 0
    left_leaves = (1 << len(leaves)) - (1 << first)
    input = inputs.setdefault((node["split_feature"], missing_goes_left), len(inputs))
    splits.append((input, _round_down(node["threshold"]), ~left_leaves & 0xFFFFFFFF))
    _flatten(node["right_child"], inputs, splits, leaves)


def _round_down(threshold: float) -> float:
    largest = float(np.finfo(np.float32).max)
    nearest = np.float32(min(max(threshold, -largest), largest))
    return float(nearest if float(nearest) <= threshold else np.nextafter(nearest, np.float32(-largest)))


@kernel
def _predict(
    features: Array, inputs: Array, missing: Array, splits: Array, bounds: Array, leaves: Array
) -> Array:
    rows = features.shape[1]
    scores, sums = np.empty(rows, np.float32), np.empty(TILE, np.float32)
    tile, alive = _aligned(len(inputs) * TILE), _aligned(TILE).view(np.uint32)
    for start in range(0, rows, TILE):
        for input in range(len(inputs)):
            values, stand_in = features[inputs[input], start : start + TILE], missing[input]
            for row in range(len(values)):
                tile[np.uint64(input * TILE + row)] = stand_in if np.isnan(values[row]) else values[row]
        sums[:] = 0
        for tree in range(len(leaves)):
            for row in range(TILE):
                alive[row] = 0xFFFFFFFF
            for at in range(bounds[tree], bounds[tree + 1]):
                base = splits[at]["input"] * np.uint64(TILE)
                threshold, keeps = splits[at]["threshold"], splits[at]["keeps"]
                for row in range(TILE):
                    alive[row] &= keeps if tile[base + np.uint64(row)] > threshold else np.uint32(0xFFFFFFFF)
            for row in range(TILE):
                sums[row] += leaves[tree, trailing_zeros(alive[row])]
        for row in range(min(TILE, rows - start)):
            scores[start + row] = sums[row]
    return scores


@kernel
def _aligned(size: int) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    room = np.zeros(size + 16, np.float32)
    start = -np.int64(room.ctypes.data) % 64 // 4
    return room[start : start + size]
