"""What an experiment has shown so far, as the command prints it and the console draws it."""

from typing import Literal

from msgspec import Struct

Outcome = Literal["conversion", "clicks", "order_value"]


class ArmResult(Struct):
    name: str
    share: float
    """Of all sessions, as configured."""
    sessions: int
    orders: int
    conversion: float | None
    """The share of sessions that bought after their first list."""
    clicks: float | None
    """The share of sessions that opened a product new to them from their latest list."""
    order_value: float | None
    """The weighted median of what a buying session spent."""


class Claim(Struct):
    """One arm against the control. `lift`, `low` and `high` are relative: 0.05 is 5% more."""

    arm: str
    outcome: Outcome
    significant: bool
    reason: str
    lift: float | None = None
    low: float | None = None
    high: float | None = None


class Rejection(Struct):
    """Rows that a figure leaves out."""

    rows: str
    count: int
    reason: str


class ExperimentReport(Struct):
    name: str
    confidence: float
    arms: list[ArmResult]
    """The control comes first."""
    claims: list[Claim]
    rejected: list[Rejection]
    warnings: list[str]
