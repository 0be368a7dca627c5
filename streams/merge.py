"""Merges closed blocks into stored sessions, and numbers the requests that they cause. No I/O."""

from collections import Counter
from collections.abc import Iterable

from recommender.session import advance
from schemas.sessions import Request, Session
from streams.blocks import Blocks
from streams.store import State

MAX_USERS = 16
"""Of one session. More than a shared computer sees."""

FLOOD = 100
"""More requests at once than any person causes."""


def merge(states: dict[str, State], closed: Iterable[Blocks], session_seconds: int) -> list[Request]:
    requests: list[Request] = []
    for blocks in closed:
        arrived = blocks.arrived
        state = states.get(blocks.session_id)
        # Redis expires a session too, but by its own clock, which a rebuild could not repeat.
        if state is None or arrived - state.arrived > session_seconds * 1000:
            state = states[blocks.session_id] = State(arrived, arrived, {}, Session())
        elif state.began - arrived > session_seconds * 1000:
            continue  # Delivered again, from before the session expired and began anew.
        state.arrived = max(state.arrived, arrived)
        for event in blocks.events:
            if event.user_id and len(state.users) < MAX_USERS:
                state.users.setdefault(event.user_id, arrived)
        caused = advance(state.session, blocks.events)
        for revision, request in enumerate(caused, blocks.revision - len(caused) + 1):
            request.revision, request.arrived = revision, arrived
        requests += caused
    return requests


def without_floods(requests: list[Request]) -> list[Request]:
    """Of a crawler's requests, only the first view and the newest, so that no one queues behind the rest."""
    if len(requests) <= FLOOD:
        return requests
    counts = Counter(request.session_id for request in requests)
    newest = {request.session_id: request for request in requests}
    return [
        request
        for request in requests
        if counts[request.session_id] <= FLOOD
        or request.trigger != "update"
        or newest[request.session_id] is request
    ]
