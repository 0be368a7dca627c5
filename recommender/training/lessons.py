"""What each request of a finished session should have been answered with."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple

from recommender.evaluation.tasks import Case, questions
from schemas.events import DAY_MS, Event
from schemas.sessions import Session

SOON, NEXT, CARTED, BOUGHT = 1, 2, 4, 8
"""What became of a product after a request. A label is the sum of those that apply."""

SOON_EVENTS = 10
MAX_EVENTS = 100
"""Later events of a session teach the ranker nothing, so that long sessions do not drown the others."""


class Lesson(NamedTuple):
    session: Session
    first_view: bool
    labels: dict[str, int]
    cases: list[Case]
    number: int
    """Which of its session's lessons it is, from 1."""


def lessons_of(events: Sequence[Event], product: Callable[[str], str]) -> list[Lesson]:
    """One for each request that something followed."""
    steps = [
        (e.timestamp, e.type, product(e.sku))
        for e in events
        if e.sku and e.type in ("view", "cart", "purchase")
    ]
    wishes = [step for step in steps if step[1] != "view"]
    end = steps[min(len(steps), MAX_EVENTS) - 1][0] if steps else -1
    lessons: list[Lesson] = []
    for request, cases in questions(
        [e for e in events if e.timestamp <= end or e.type == "purchase"], product
    ):
        now = request.session.timestamp
        if now >= end:
            break
        after = bisect_right(steps, now, key=lambda step: step[0])
        labels = {name: SOON for _, _, name in steps[after : after + SOON_EVENTS]}
        for time, kind, name in wishes:
            if now < time <= now + DAY_MS:
                labels[name] = labels.get(name, 0) | (BOUGHT if kind == "purchase" else CARTED)
        for case in cases:
            if case.task == "next":
                for name in case.targets:
                    labels[name] = labels.get(name, 0) | NEXT
        first_view = request.trigger == "first_view"
        lessons.append(Lesson(request.session, first_view, labels, cases, len(lessons) + 1))
    return lessons
