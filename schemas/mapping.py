"""Turns a record of a shop's own topic into our fields, with the names that log files are read by."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from schemas.layouts import EVENT_FIELDS, Aliases

_IDS = ("session_id", "sku", "user_id")
_AMOUNTS = ("price", "quantity")
_LATEST_SECONDS = 10**11


class Mapping:
    """A `schemas.codec.Complete`. Both arguments are `OURS=THEIRS` pairs."""

    def __init__(self, fields: Iterable[str], actions: Iterable[str]) -> None:
        self._aliases = Aliases(fields, actions)
        self._match = lru_cache(64)(self._aliases.events)

    def __call__(self, record: dict[str, Any]) -> dict[str, Any]:
        theirs = dict(_flatten(record))
        match = self._match(tuple(theirs))
        fields = {ours: theirs[key] for ours, key in match.columns.items() if ours in EVENT_FIELDS}
        fields = {name: value for name, value in fields.items() if value not in (None, "")}
        action = str(fields.get("type", ""))
        fields["type"] = self._aliases.action(action, match.layout)
        if fields["type"] is None:
            raise ValueError(f"Unknown action {action[:50]!r}; input_actions can give it a type")
        if "timestamp" in fields:
            fields["timestamp"] = _milliseconds(fields["timestamp"])
        fields |= {name: str(fields[name]) for name in _IDS if type(fields.get(name)) is int}
        return fields | {name: float(fields[name]) for name in _AMOUNTS if isinstance(fields.get(name), str)}


def _flatten(record: dict[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{path}{key}.")
        else:
            yield f"{path}{key}", value


def _milliseconds(time: Any) -> int:
    """From an ISO date, which is in UTC unless it says otherwise, or an epoch in s, ms, µs or ns."""
    if isinstance(time, str) and not time.replace(".", "", 1).isdecimal():
        time = datetime.fromisoformat(time.removesuffix(" UTC"))
    if isinstance(time, datetime):
        return round(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000)
    if type(time) not in (int, float, str):
        raise ValueError("`timestamp` must be a date or a number")
    if float(time) < _LATEST_SECONDS:
        return round(float(time) * 1000)
    whole = int(time.partition(".")[0] if isinstance(time, str) else time)
    while whole >= _LATEST_SECONDS * 1000:
        whole //= 1000
    return whole
