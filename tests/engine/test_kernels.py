import lightgbm
import numpy as np
import pytest
from engine_support import seeded
from hypothesis import given
from hypothesis import strategies as st

from recommender.ranking.trees import Trees
from recommender.scored import pack_all, sort_best, unpack
from recommender.training.objective import published_gradients, softmax_gradients
from schemas.errors import InputError


def boosted(rows, labels, **parameters):
    parameters = {"verbosity": -1, "min_data_in_leaf": 3, "num_threads": 1, **parameters}
    return lightgbm.train(parameters, lightgbm.Dataset(rows, labels), 30)


@pytest.mark.parametrize("leaves", [2, 31, 32])
@pytest.mark.parametrize("count", [0, 1, 64, 301])
def test_trees_score_as_lightgbm_does_missing_values_included(leaves, count):
    random = np.random.default_rng(leaves)
    rows = random.normal(size=(2000, 6)).round(2).astype(np.float32)
    rows[:, :3][random.random((2000, 3)) < 0.3] = np.nan  # The other three are missing only later.
    labels = np.nan_to_num(rows, nan=2.0) @ random.normal(size=6) + 3 * np.isnan(rows[:, 0])
    booster = boosted(rows, labels, num_leaves=leaves)
    thresholds = [
        float(value) for value in booster.model_to_string().split("threshold=")[1].split("\n")[0].split()
    ]
    values = np.array(
        [*rows[:50, 3], *np.clip(thresholds, -1e30, 1e30), 0, np.nan, np.nan, np.nan], np.float32
    )
    asked = random.choice(values, size=(count, 6))
    scores = Trees(booster.model_to_string()).predict(np.ascontiguousarray(asked.T))
    np.testing.assert_allclose(scores, booster.predict(asked) if count else [], atol=1e-5)


def test_trees_that_are_too_large_are_refused():
    rows = np.random.default_rng(0).random((2000, 2))
    with pytest.raises(InputError, match="at most 32 leaves"):
        Trees(boosted(rows, rows.sum(axis=1), num_leaves=33).model_to_string())


@seeded
@given(
    st.lists(st.sampled_from([-2.5, -1e-9, 0.0, 0.25, 0.5, 7e9]) | st.floats(0.5, 9, width=32), max_size=400),
    st.integers(1, 200),
)
def test_the_best_come_first_and_ties_go_to_the_lower_id(scores, count):
    scores = np.array(scores, np.float32)
    items = pack_all(scores, np.arange(len(scores)), 7)
    sort_best(items, count)
    ids, unpacked = unpack(items)
    assert ids[:count].tolist() == np.argsort(-scores, kind="stable")[:count].tolist()
    assert sorted(ids) == list(range(len(scores)))
    assert (unpacked == scores[ids]).all()


def test_published_gradients_of_a_worked_example():
    gradient, hessian = published_gradients(
        np.array([0.0, 1.0, -1.0]), np.array([1, 0, 0], np.float32), np.array([3])
    )
    second = 1 / np.log2(3)  # The positive is in second place, and Z P N is 2.
    weights = np.array([1 - second, second - 0.5]) / 2
    wrong = 1 / (1 + np.exp([-1.0, 1.0]))
    np.testing.assert_allclose(gradient, [-(weights @ wrong), *(weights * wrong)])
    np.testing.assert_allclose(hessian[1:], weights * wrong * (1 - wrong))


def test_softmax_gradients_are_those_of_cross_entropy():
    scores, gains = np.array([0.3, -1.0, 2.0, 0.5, 0.1]), np.array([1, 0, 0.4, 0, 1], np.float32)

    def loss(scores):
        return sum(
            gains[at] @ (np.log(np.exp(scores[at]).sum()) - scores[at]) for at in (slice(3), slice(3, 5))
        )

    slopes = [(loss(scores + step) - loss(scores - step)) / 2e-4 for step in 1e-4 * np.eye(5)]
    np.testing.assert_allclose(softmax_gradients(scores, gains, np.array([3, 2]))[0], slopes, atol=1e-5)
