"""From a log to a model."""

from recommender.training.pipeline import fit, train, train_ranker

__all__ = ["fit", "train", "train_ranker"]
