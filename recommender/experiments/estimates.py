"""An outcome's value in a group of sessions, with its bootstrap draws."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from schemas.experiments import Outcome

DRAWS = 2000
_CELLS = 1_000_000  # Resampled orders held at once.


def estimate(visits: pl.DataFrame, outcome: Outcome) -> float | None:
    """The share of visits with the outcome, or the weighted median of their order values."""
    visits = visits.drop_nulls(outcome)
    if visits.is_empty():
        return None
    if outcome != "order_value":
        return float(visits[outcome].to_numpy().mean())
    values, weights = _orders(visits)
    return float(_medians(values, weights, np.arange(len(values))[None])[0])


def resample(visits: pl.DataFrame, outcome: Outcome, random: np.random.Generator) -> NDArray[np.float64]:
    """`estimate` of each of `DRAWS` samples of the visits, drawn with replacement."""
    n = len(visits)
    if outcome != "order_value":
        # The number of successes in such a sample is binomial, so the sample need not be made.
        return random.binomial(n, visits[outcome].to_numpy().mean(), DRAWS) / n
    values, weights = _orders(visits)
    step = max(1, _CELLS // n)
    sizes = [min(step, DRAWS - done) for done in range(0, DRAWS, step)]
    samples = (random.integers(n, size=(size, n), dtype=np.int32) for size in sizes)
    return np.concatenate([_medians(values, weights, np.sort(sample)) for sample in samples])


def _orders(visits: pl.DataFrame) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    ordered = visits.select("order_value", "weight").sort("order_value", "weight")
    return ordered["order_value"].to_numpy(), ordered["weight"].to_numpy()


def _medians(
    values: NDArray[np.float64], weights: NDArray[np.float64], samples: NDArray[np.integer]
) -> NDArray[np.float64]:
    """For each row of ascending positions, the first value at which half of the weight is reached."""
    running = weights[samples].cumsum(axis=1)
    middle = (running >= running[:, -1:] / 2).argmax(axis=1)
    medians: NDArray[np.float64] = values[samples[np.arange(len(samples)), middle]]
    return medians
