"""Which requests get a list, and under which trigger. No I/O."""

from collections import OrderedDict
from collections.abc import Iterable

from schemas.sessions import Request

OVERLOAD = 1000
"""With more requests than this waiting, the scorer is behind."""

_REMEMBERED = 20_000


def skip_stale(waiting: list[list[Request]], now_ms: float, deadline_ms: int) -> int:
    """When behind, drop the updates that a waiting request replaces, and count them. First views stay."""
    requests = [request for record in waiting for request in record]
    if not (deadline_ms and requests):
        return 0
    if len(requests) <= OVERLOAD and now_ms - min(each.arrived for each in requests) < deadline_ms / 4:
        return 0
    newest = {request.session_id: request.revision for request in requests}
    for record in waiting:
        record[:] = [r for r in record if r.trigger != "update" or r.revision >= newest[r.session_id]]
    return len(requests) - sum(map(len, waiting))


class FirstViews:
    """A session worker that does a batch again may find more of a block than it did the first time."""

    def __init__(self) -> None:
        self._revisions: OrderedDict[tuple[str, float], int] = OrderedDict()

    def demote_repeats(self, requests: Iterable[Request]) -> None:
        for request in requests:
            if request.trigger == "first_view":
                block = (request.session_id, request.arrived)
                if self._revisions.setdefault(block, request.revision) != request.revision:
                    request.trigger = "update"
                if len(self._revisions) > _REMEMBERED:
                    self._revisions.popitem(last=False)
