"""The questions that a finished session asks of the lists that it was given.

purchase   Does the first-view list hold what the session bought in the next 24 hours?
discovery  The same, leaving out the products of the first-view block, which need no recommending.
next       Does the list after a block hold the products of the next block that are new to the session?
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

from msgspec import Struct

from recommender.session import advance
from schemas.events import DAY_MS, Event
from schemas.sessions import Request, Session

Task = Literal["purchase", "discovery", "next"]
TASKS: tuple[Task, ...] = get_args(Task)


class Case(Struct, gc=False):
    """One question about the list at `timestamp`. Any of `targets` is a right answer."""

    task: Task
    timestamp: int
    targets: set[str]
    first_seen: Mapping[str, int] = {}
    """When the session first met each product. Its cases share this, so a long session stays cheap."""

    def strike(self, products: Sequence[str]) -> Sequence[str]:
        """The products that count as answers: for `next`, those that the session has not met yet."""
        if not self.first_seen:
            return products
        met, now = self.first_seen.get, self.timestamp
        return [product for product in products if met(product, now + 1) > now]


class Question(NamedTuple):
    """A request, and the cases that its list is judged by: often none."""

    request: Request
    cases: list[Case]


def questions(events: Sequence[Event], product: Callable[[str], str] = str) -> list[Question]:
    """Every request of one whole session, in order. `product` maps a SKU to its variant group."""
    blocks: dict[int, set[str]] = defaultdict(set)
    purchases: list[tuple[int, str]] = []
    for event in events:
        block = blocks[event.timestamp]
        if event.sku and event.type not in ("search", "page"):
            block.add(group := product(event.sku))
            if event.type == "purchase":
                purchases.append((event.timestamp, group))

    following: dict[int, Case] = {}
    first_seen: dict[str, int] = {}
    for now, then in pairwise(sorted(blocks)):
        for group in blocks[now]:
            first_seen.setdefault(group, now)
        if blocks[now] and (new := {group for group in blocks[then] if group not in first_seen}):
            following[now] = Case("next", now, new, first_seen)

    asked = []
    for request in advance(Session(), events):
        now = request.session.timestamp
        cases = _purchase_cases(now, blocks[now], purchases) if request.trigger == "first_view" else []
        if now in following:
            cases.append(following[now])
        asked.append(Question(request, cases))
    return asked


def _purchase_cases(now: int, on_screen: set[str], purchases: list[tuple[int, str]]) -> list[Case]:
    bought = {group for time, group in purchases if now < time <= now + DAY_MS}
    cases = [Case("purchase", now, bought), Case("discovery", now, bought - on_screen)]
    return [case for case in cases if case.targets]
