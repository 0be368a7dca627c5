"""Checks the events that a request or a socket brings, and hands them to Kafka."""

from collections import Counter
from contextlib import suppress
from typing import Any

from schemas.api import Receipt
from schemas.codec import Complete, Decoded, decode_events, defaults
from streams.clients import OUTAGES, now_ms
from streams.writer import EventWriter
from workers.gateway.limits import MAX_VISITOR_EVENTS, Rate
from workers.gateway.refusal import Refusal
from workers.gateway.tokens import Visitor


class Intake:
    def __init__(
        self, writer: EventWriter, rate: Rate, browser_purchases: bool, counts: Counter[str]
    ) -> None:
        self._writer, self._rate, self._counts = writer, rate, counts
        self._browser_purchases = browser_purchases

    async def accept(self, message: bytes, visitor: Visitor | None) -> Receipt:
        """Return once Kafka has the good events. No visitor means the shop itself."""
        now = now_ms()
        if visitor:
            decoded = self._from_visitor(message, now, visitor)
        else:
            decoded = decode_events(message, now, defaults(timestamp=now))
        if decoded.events:
            await self._writer.write(decoded.events, decoded.whole)
        if decoded.rejections:
            self._counts["rejected"] += len(decoded.rejections)
            with suppress(*OUTAGES):  # The sender is told the reasons in any case.
                await self._writer.reject("gateway", decoded.rejections)
            if not decoded.events:
                raise Refusal.of(decoded.rejections)
        return Receipt(len(decoded.events), decoded.rejections)

    def _from_visitor(self, message: bytes, now: int, visitor: Visitor) -> Decoded:
        self._rate.admit(visitor.session_id)
        decoded = decode_events(message, now, _as_visitor(visitor, now), max_events=MAX_VISITOR_EVENTS)
        count = len(decoded.events) + len(decoded.rejections)
        if count > 1:
            self._rate.charge(visitor.session_id, count - 1)
        for event in decoded.events:
            if event.session_id != visitor.session_id:
                raise Refusal(403, "This token is for another session.")
            if event.type == "purchase" and not self._browser_purchases:
                raise Refusal(403, "Purchases need the API key, unless the shop sets browser_purchases.")
        return decoded


def _as_visitor(visitor: Visitor, now: int) -> Complete:
    fill = defaults(timestamp=now, session_id=visitor.session_id)
    not_theirs_to_say: dict[str, Any] = {"user_id": visitor.user_id, "source": "browser"}
    return lambda fields: fill(fields) | not_theirs_to_say
