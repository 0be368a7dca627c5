"""Moves events from the typed topics, or a shop's own, to their session's partition of the events topic."""

from schemas.codec import Complete, decode_events, defaults
from schemas.events import Event
from schemas.mapping import Mapping
from schemas.names import TYPED_TOPICS
from streams.app import App
from streams.clients import now_ms, persist
from streams.context import Context
from streams.inbox import Backlog, Inbox, arrival, place
from streams.records import Record, pack
from streams.topics import input_topics
from streams.writer import rejected, send


class Forwarder:
    """It has an app of its own, so that quiet input topics add nothing to each fetch of events."""

    def __init__(self, context: Context) -> None:
        settings, names = context.settings, context.names
        self.inbox = Inbox(Backlog)
        self.app = App(settings, names.group("forward"), input_topics(settings, names), self.inbox)
        self._context = context
        self._complete: dict[str, Complete] = dict.fromkeys(
            settings.input_topics, Mapping(settings.input_fields, settings.input_actions)
        ) or {names.topic(kind): defaults(type=kind) for kind in TYPED_TOPICS}

    async def run(self) -> None:
        while True:
            await self.inbox.wait(60)
            await self._forward()

    async def _forward(self) -> None:
        context = self._context
        taken = {backlog: backlog.take() for backlog in self.inbox.backlogs.values() if backlog.waiting}
        events: list[Event] = []
        records: list[Record] = []
        for record in sorted((record for each in taken.values() for record in each), key=arrival):
            arrived = arrival(record)
            decoded = decode_events(record.value or b"", now_ms(), self._complete[record.topic])
            events += (
                e for e in decoded.events if not context.erasures.covers(e.session_id, e.user_id, arrived)
            )
            if decoded.rejections:
                records += rejected(context.names, place(record), decoded.rejections)
                context.heartbeat.counts["rejected"] += len(decoded.rejections)
        # The rest of a block may be on another topic, so not even an array is whole here.
        records += pack(context.names, events, whole=False)
        await persist(lambda: send(context.producer, records))
        context.heartbeat.counts["forwarded"] += len(events)
        for backlog, each in taken.items():
            backlog.acknowledge(each[-1].offset + 1)
