"""Lays an experiment's report out for people."""

from recommender.evaluation.layout import Section, Table
from schemas.experiments import ExperimentReport


def sections(report: ExperimentReport) -> list[Section]:
    arms = [
        [
            arm.name,
            f"{arm.share:.1%}",
            f"{arm.sessions:,}",
            f"{arm.orders:,}",
            _figure(arm.conversion, ".2%"),
            _figure(arm.clicks, ".2%"),
            _figure(arm.order_value, ",.2f"),
        ]
        for arm in report.arms
    ]
    claims = [
        [
            claim.arm,
            claim.outcome.replace("_", " "),
            "yes" if claim.significant else "no",
            claim.reason,
            _figure(claim.lift, "+.1%"),
            "-" if claim.lift is None else f"{claim.low:+.1%} to {claim.high:+.1%}",
        ]
        for claim in report.claims
    ]
    rejected = [[row.rows, row.reason, f"{row.count:,}"] for row in report.rejected]
    return [
        Section(
            f"Experiment {report.name}",
            "Conversion and clicks are shares of sessions. Order value is a weighted median.",
            [Table(["arm", "split", "sessions", "orders", "conversion", "clicks", "order value"], arms)],
        ),
        Section(
            f"Against {report.arms[0].name}",
            f"All the intervals hold together with {report.confidence:.0%} confidence.",
            [Table(["arm", "outcome", "significant", "why", "lift", "interval"], claims, labels=4)],
        ),
        Section(
            "Left out",
            "Rows that a figure or a comparison could not use." if rejected else "Nothing.",
            [Table(["rows", "why", "count"], rejected, labels=2)] if rejected else [],
        ),
    ]


def _figure(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)
