"""Lays a report out for people."""

from datetime import date

from msgspec.structs import asdict

from recommender.evaluation.intervals import CONFIDENCE
from recommender.evaluation.layout import Bar, Bars, Lines, Section, Table
from recommender.evaluation.metrics import MODEL, metric_names
from recommender.evaluation.report import Report
from recommender.evaluation.tasks import Task
from recommender.evaluation.welcome import welcome_section

QUESTIONS: dict[Task, str] = {
    "purchase": "Does the first-view list hold what the session bought in the next 24 hours?",
    "discovery": "The same as purchase, leaving out the products that the first view had on screen.",
    "next": "Does each list hold the next product that is new to the session?",
}


def sections(report: Report) -> list[Section]:
    """Every section in order. A new part of the report is one more entry here."""
    return [
        *(_task(report, task) for task in report.metrics),
        *([_misses(report), _sources(report)] if report.retrieval else []),
        *([welcome_section(report.welcome)] if report.welcome else []),
        _filters(report),
    ]


def overview(report: Report) -> dict[str, str]:
    return {
        "events": f"{report.events:,}",
        "sessions": f"{report.sessions:,}",
        "lists": f"{report.lists:,}",
        "sessions with an unknown target": f"{report.unknown_target:,}",
        f"of {report.catalog_size:,} products shown": f"{report.catalog_coverage:.1%}",
    }


def _task(report: Report, task: Task) -> Section:
    names, bounds = metric_names(task), report.intervals[task]
    hit = names[0]
    methods = {MODEL: report.metrics[task]} | {name: of[task] for name, of in report.baselines.items()}
    header = ["", *names]
    rows = [[method, *(f"{figures[name]:.3f}" for name in names)] for method, figures in methods.items()]
    text = f"{QUESTIONS[task]} {report.metrics[task]['cases']:,} cases."
    if bounds.insufficient:
        text += f" Intervals: insufficient ({bounds.insufficient})."
    else:
        low, high = bounds.model[hit]
        text += f" The model's {hit} is {low:.3f} to {high:.3f} ({CONFIDENCE:.0%}, over {bounds.days} days)."
        header.append(f"model's gain in {hit}")
        gains = ["", *("{:+.3f} to {:+.3f}".format(*gain[hit]) for gain in bounds.gains.values())]
        rows = [[*row, gain] for row, gain in zip(rows, gains, strict=True)]
    bars = [Bar(method, figures[hit], stressed=False) for method, figures in methods.items()]
    bars[0] = Bar(MODEL, methods[MODEL][hit], bounds.model.get(hit))
    plots: list[Bars | Lines] = [Bars(hit, bars), *_by_day(f"{hit} by day", report.daily_hits[task])]
    return Section(task.capitalize(), text, [Table(header, rows)], plots)


def _by_day(title: str, hits: dict[str, dict[str, float]]) -> list[Lines]:
    first, last = min(hits[MODEL]), max(hits[MODEL])
    if first == last:
        return []
    start = date.fromisoformat(first)
    span = date.fromisoformat(last) - start
    lines = {
        method: [((date.fromisoformat(day) - start) / span, hit) for day, hit in days.items()]
        for method, days in hits.items()
    }
    return [Lines(title, lines, (first, last))]


def _misses(report: Report) -> Section:
    counts = {
        task: {cause.replace("_", " "): count for cause, count in asdict(found.misses).items()}
        for task, found in report.retrieval.items()
    }
    rows = [[cause, *(f"{of[cause]:,}" for of in counts.values())] for cause in next(iter(counts.values()))]
    rows.append(["candidate coverage", *(f"{of.candidate_coverage:.1%}" for of in report.retrieval.values())])
    plots: list[Bars | Lines] = []
    for task, causes in counts.items():
        cases = report.metrics[task]["cases"]
        missed = [Bar(cause, count / cases, stressed=False) for cause, count in causes.items()]
        plots.append(Bars(f"{task}: share of cases", [Bar("hit", 1 - sum(causes.values()) / cases), *missed]))
    text = "Where missed cases were lost. Coverage is the share of cases with a target among the candidates."
    return Section("Misses", text, [Table(["", *counts], rows)], plots)


def _sources(report: Report) -> Section:
    tasks = {task: found.sources for task, found in report.retrieval.items()}
    names = next(iter(tasks.values()))
    idle = [name for name in names if not any(of[name].found for of in tasks.values())]
    useful = [name for name in names if name not in idle]
    rows = [
        [source, *(f"{of[source].found:.1%} ({of[source].alone:.1%})" for of in tasks.values())]
        for source in useful
    ]
    plots: list[Bars | Lines] = [
        Bars(f"{task}: share of cases", [Bar(source, sources[source].found) for source in useful])
        for task, sources in tasks.items()
    ]
    text = "The share of cases in which a source proposed a target, and in brackets in which only it did."
    text += f" These proposed none: {', '.join(idle)}." if idle else ""
    return Section("Sources", text, [Table(["", *tasks], rows)], plots)


def _filters(report: Report) -> Section:
    rows = [[step.of, step.name, f"{step.before:,}", f"{step.after:,}"] for step in report.filters]
    text = "What each filter was given, and what it left. Candidates are summed over all lists."
    return Section("Filters", text, [Table(["", "filter", "before", "after"], rows, labels=2)])
