"""How a ranking came about, for operators and evaluation."""

from msgspec import Struct


class Candidate(Struct):
    product: str
    score: float
    sources: dict[str, int]
    """Its rank, from 1, in each source that proposed it."""
    contributions: dict[str, float]
    """The features that moved its score most."""


class Explanation(Struct):
    candidates: list[Candidate]
    """Best first."""
    funnel: dict[str, int]
    """How many products each step left, in order."""
