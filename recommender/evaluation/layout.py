"""The parts that a report is laid out in. A terminal shows the tables, and a page adds the plots."""

from msgspec import Struct


class Table(Struct):
    """The first `labels` columns are words, and the rest are figures."""

    header: list[str]
    rows: list[list[str]]
    labels: int = 1


class Bar(Struct):
    label: str
    value: float
    bounds: tuple[float, float] | None = None
    stressed: bool = True


class Bars(Struct):
    """Shares from 0 to 1."""

    title: str
    bars: list[Bar]


class Lines(Struct):
    """Points whose x and y are from 0 to 1. The first line is stressed."""

    title: str
    lines: dict[str, list[tuple[float, float]]]
    ends: tuple[str, str]
    """What the two ends of the x axis stand for."""


class Section(Struct):
    title: str
    text: str
    tables: list[Table] = []
    plots: list[Bars | Lines] = []
