"""What a gateway measures, for Prometheus and for the console."""

import asyncio
from collections import OrderedDict, deque
from collections.abc import Sized
from time import time

from msgspec.structs import astuple
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from schemas.api import Moment, Totals
from schemas.delivery import RankedList
from streams.health import Health

HISTORY_SECONDS = 300
RECENT_SESSIONS = 20
_BUCKETS = (0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.02, 0.05, 0.1, 0.25, 1, 5, 30)


class Traffic:
    """Totals and lag are the whole stack's. Sockets, latency and refusals are this gateway's."""

    def __init__(self, health: Health, sockets: Sized) -> None:
        self.history: deque[Moment] = deque(maxlen=HISTORY_SECONDS)
        self.sessions: OrderedDict[str, None] = OrderedDict()
        """Those that were last sent a list, oldest first."""
        self.registry = registry = CollectorRegistry()
        self.refusals = Counter("firstview_refusals", "Refused requests", ["status"], registry=registry)
        self._latency = Histogram(
            "firstview_event_to_push_seconds",
            "From an event's arrival to the push of its list",
            buckets=_BUCKETS,
            registry=registry,
        )
        Gauge("firstview_sockets", "Open WebSockets", registry=registry).set_function(sockets.__len__)
        ProcessCollector(registry=registry)
        registry.register(health)
        self._health, self._sockets = health, sockets
        self._latencies: list[float] = []

    def sent(self, ranked: RankedList, pushed: bool) -> None:
        """A list that had been waiting in Redis for its reader is not `pushed`, and has no latency."""
        if pushed:
            milliseconds = max(0.0, time() * 1000 - ranked.arrived)
            self._latency.observe(milliseconds / 1000)
            self._latencies.append(milliseconds)
        if ranked.trigger == "welcome":  # It is not stored, so the console could not show it.
            return
        self.sessions[ranked.session_id] = None
        self.sessions.move_to_end(ranked.session_id)
        if len(self.sessions) > RECENT_SESSIONS:
            self.sessions.popitem(last=False)

    def totals(self) -> Totals:
        return Totals(*map(self._health.total, Totals.__struct_fields__))

    async def record(self) -> None:
        """Add a moment to the history each second."""
        await asyncio.sleep(2)  # Until the other workers have been heard, their totals read as zero.
        then, before = time(), self.totals()
        while True:
            await asyncio.sleep(1)
            now, totals = time(), self.totals()
            events, lists, fallbacks, rejected = (
                round(max(0, total - earlier) / (now - then), 1)
                for total, earlier in zip(astuple(totals), astuple(before), strict=True)
            )
            ordered, self._latencies = sorted(self._latencies), []
            p50, p99 = (round(ordered[int(len(ordered) * q)], 2) if ordered else None for q in (0.5, 0.99))
            state = (int(now * 1000), self._health.model, self._health.lag, len(self._sockets))
            self.history.append(Moment(events, lists, fallbacks, rejected, *state, p50, p99))
            then, before = now, totals
