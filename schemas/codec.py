"""Reads events from a Kafka record, a request or a frame: JSON or msgpack, one event or an array."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Raw, Struct, json, msgpack

from schemas.events import Event

MAX_MESSAGE_BYTES = 1 << 20
MAX_EVENTS = 10_000
MAX_AHEAD_MS = 5 * 60_000

Complete = Callable[[dict[str, Any]], dict[str, Any]]
"""Fills in or renames an event's fields before they are checked. It refuses with a ValueError."""

_UNREADABLE = (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError)


class Rejection(Struct):
    index: int | None
    """The event's position in its array; None when the message is no array."""
    reason: str


class Decoded(Struct):
    events: list[Event]
    rejections: list[Rejection]
    whole: bool = False
    """Whether the message was an array, which promises whole blocks."""


class _Format:
    def __init__(self, decoder: type[json.Decoder[Any]] | type[msgpack.Decoder[Any]]) -> None:
        self.events = decoder(Event | list[Event]).decode
        self.parts = decoder(list[Raw] | dict[str, Raw]).decode
        self.fields = decoder(dict[str, Any]).decode


_JSON, _MSGPACK = _Format(json.Decoder), _Format(msgpack.Decoder)


def decode_events(
    data: bytes, now_ms: int | None, complete: Complete | None = None, max_events: int = MAX_EVENTS
) -> Decoded:
    """Never raises: each bad event is a rejection, and the good ones around it are kept.

    Events too far ahead of `now_ms` are bad, unless it is None.
    """
    if len(data) > MAX_MESSAGE_BYTES:
        return _refuse(f"The message has {len(data):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}")
    # A msgpack map or array begins with a byte that no JSON text begins with.
    form = _MSGPACK if data[:1] >= b"\x80" else _JSON
    latest = float("inf") if now_ms is None else now_ms + MAX_AHEAD_MS
    if complete is None:
        try:
            found = form.events(data)
        except _UNREADABLE:
            pass
        else:
            if isinstance(found, Event):
                if found.timestamp <= latest:
                    return Decoded([found], [])
            elif len(found) <= max_events and all(event.timestamp <= latest for event in found):
                return Decoded(found, [], whole=True)
    return _decode_each(data, form, latest, complete, max_events)


def _decode_each(
    data: bytes, form: _Format, latest: float, complete: Complete | None, max_events: int
) -> Decoded:
    try:
        parts = form.parts(data)
    except _UNREADABLE as error:
        return _refuse(f"Not an event or an array of events in JSON or msgpack: {error}")
    whole = isinstance(parts, list)
    if whole and len(parts) > max_events:
        return _refuse(f"The array has {len(parts):,} events; the limit is {max_events:,}")
    decoded = Decoded([], [], whole)
    for index, part in enumerate(parts if whole else [data]):
        try:
            fields = form.fields(part)
            event = msgspec.convert(complete(fields) if complete else fields, Event)
            if event.timestamp > latest:
                raise ValueError(
                    f"`timestamp` {event.timestamp} is over {MAX_AHEAD_MS // 60_000} minutes ahead; "
                    "it must be in epoch milliseconds"
                )
            decoded.events.append(event)
        except _UNREADABLE as error:
            decoded.rejections.append(Rejection(index if whole else None, str(error)[:200]))
    return decoded


def _refuse(reason: str) -> Decoded:
    return Decoded([], [Rejection(None, reason)])


def defaults(**values: object) -> Complete:
    """Supply the fields that an event leaves out, such as `timestamp` at the gateway."""
    return lambda fields: values | {name: value for name, value in fields.items() if value is not None}
