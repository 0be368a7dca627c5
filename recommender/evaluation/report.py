"""Everything that an evaluation found. `--json` prints exactly this."""

from msgspec import Struct

from recommender.evaluation.intervals import Intervals
from recommender.evaluation.metrics import Summary
from recommender.evaluation.tasks import Task
from recommender.returning.scores import WelcomeScores


class Misses(Struct):
    """Each missed case counts once, at the furthest point that any of its targets reached."""

    not_in_catalog: int = 0
    not_retrieved: int = 0
    removed_by_rules: int = 0
    ranked_too_low: int = 0


class Contribution(Struct):
    """The shares of cases in which a source proposed a target, and in which no other source did."""

    found: float
    alone: float


class Retrieval(Struct):
    candidate_coverage: float
    """The share of cases with a target among the candidates, which no ranker can exceed."""
    misses: Misses
    sources: dict[str, Contribution]


class Filter(Struct):
    of: str
    name: str
    before: int
    after: int


class Report(Struct, kw_only=True):
    version: int = 1
    model: str
    events: int
    sessions: int
    lists: int
    unknown_target: int
    """Sessions with a first-view list and no purchase on record in the 24 hours after it."""
    metrics: Summary
    baselines: dict[str, Summary]
    intervals: dict[Task, Intervals]
    daily_hits: dict[Task, dict[str, dict[str, float]]]
    """The hit rate by method, then by UTC date."""
    retrieval: dict[Task, Retrieval]
    filters: list[Filter]
    catalog_size: int
    catalog_coverage: float
    """The share of the catalog's products that some list showed."""
    welcome: WelcomeScores | None = None
    notes: list[str]
