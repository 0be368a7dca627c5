"""Turns a session's events into state and requests. Training, evaluation and the agents all use it."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from schemas.events import EVENT_TYPES, PURCHASE, SEARCH, VIEW, Event
from schemas.lists import Trigger
from schemas.sessions import Request, Session, Step

MAX_STEPS = 50
MAX_PURCHASES = 100
# Pages after the newest block are not part of a request. Keeping more than a request uses means that
# such pages can overtake that block without changing its list.
MAX_PAGES = 24
REQUEST_PAGES = 4

_KINDS = {name: kind for kind, name in enumerate(EVENT_TYPES)}
_timestamp = attrgetter("timestamp")


def advance(session: Session, events: Iterable[Event]) -> list[Request]:
    """Merge whole blocks of one session into its state, and return the requests that they cause.

    Duplicates cause none. Latecomers cause one between them, as of the newest block.
    """
    requests: list[Request] = []
    for timestamp, block in groupby(sorted(events, key=_timestamp), _timestamp):
        had_view = session.first_view is not None
        changed = False
        for event in block:
            changed |= _merge(session, event)
        if not changed or session.first_view is None or timestamp > session.timestamp:
            continue
        barred = session.first_purchase is not None and session.first_purchase <= timestamp
        trigger: Trigger = "update" if had_view or barred else "first_view"
        if requests and requests[-1].session.timestamp == session.timestamp:
            trigger = requests.pop().trigger
        requests.append(Request(event.session_id, trigger, snapshot(session)))
    return requests


def snapshot(session: Session) -> Session:
    """A copy of the session as of its newest product or search block."""
    pages = session.pages
    return Session(
        session.steps[:],
        pages[: bisect_left(pages, (session.timestamp + 1,))][-REQUEST_PAGES:] if pages else [],
        session.purchases[:],
        session.search,
        session.first_event,
        session.first_view,
        session.first_purchase,
        session.user_id,
    )


def _merge(session: Session, event: Event) -> bool:
    """Add one event, and say whether the state changed."""
    time, kind = event.timestamp, _KINDS[event.type]
    changed = False
    if session.first_event is None or time < session.first_event:
        session.first_event, changed = time, True
    if event.user_id and event.user_id != session.user_id:
        # Of two users either may be at the screen, and must not see what the other bought.
        session.user_id = event.user_id if session.user_id is None else ""
    if kind == SEARCH:
        search = (time, event.query_vector or (), event.query or "")
        if session.search is None or search > session.search:
            session.search, changed = search, True
        return _keep_latest(session.steps, (time, kind, event.query or ""), MAX_STEPS) or changed
    if kind > SEARCH or not event.sku:
        # A product event that names no product counts towards the session's length only, like a page.
        return _keep_latest(session.pages, (time, kind, event.url or ""), MAX_PAGES) or changed
    step = (time, kind, event.sku)
    if kind == VIEW and (session.first_view is None or time < session.first_view):
        session.first_view, changed = time, True
    elif kind == PURCHASE:
        if session.first_purchase is None or time < session.first_purchase:
            session.first_purchase, changed = time, True
        changed |= _keep_latest(session.purchases, step, MAX_PURCHASES)
    return _keep_latest(session.steps, step, MAX_STEPS) or changed


def _keep_latest(steps: list[Step], step: Step, limit: int) -> bool:
    at = bisect_left(steps, step)
    if (at < len(steps) and steps[at] == step) or (at == 0 and len(steps) == limit):
        return False
    steps.insert(at, step)
    del steps[:-limit]
    return True
