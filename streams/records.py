"""How events lie in the records of the events topic."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import attrgetter

from msgspec import Struct, msgpack

from schemas.codec import MAX_EVENTS, Rejection, decode_events
from schemas.events import Event
from schemas.names import Names

RECORD_BYTES = 1 << 18

# The keys of the records that we pack: the format's version, and whether the blocks inside are whole.
_KEYS = {True: b"firstview/1/whole", False: b"firstview/1/open"}
_WHOLE = {key: whole for whole, key in _KEYS.items()}
_block = attrgetter("timestamp", "session_id")
_encode = msgpack.Encoder().encode


class Record(Struct, gc=False):
    """A record to be sent."""

    topic: str
    partition: int
    key: bytes | None
    value: bytes | None


class Contents(Struct):
    """What a record of the events topic holds."""

    placed: list[Event]
    """The events that are in their session's partition. Nothing but these may be acted on."""
    misplaced: list[Event]
    rejections: list[Rejection]
    whole: bool


def pack(names: Names, events: Iterable[Event], whole: bool) -> Iterator[Record]:
    """Few records for many events, each event in its session's partition."""
    partitions: defaultdict[int, list[Event]] = defaultdict(list)
    for event in events:
        partitions[names.partition(event.session_id)].append(event)
    for partition, its_events in partitions.items():
        for key, value in _split(its_events, whole):
            yield Record(names.topic("events"), partition, key, value)


def _split(events: list[Event], whole: bool) -> Iterator[tuple[bytes, bytes]]:
    if len(events) <= MAX_EVENTS and (len(value := _encode(events)) <= RECORD_BYTES or len(events) == 1):
        yield _KEYS[whole], value
        return
    events.sort(key=_block)
    middle = len(events) // 2
    cuts = (at for at in (*range(middle, len(events)), *range(middle - 1, 0, -1)))
    cut = next((at for at in cuts if _block(events[at - 1]) != _block(events[at])), None)
    # The first part of a block that no record can hold waits for the rest.
    yield from _split(events[: cut or middle], whole and cut is not None)
    yield from _split(events[cut or middle :], whole)


def unpack(names: Names, partition: int, key: bytes | None, value: bytes | None, arrived: int) -> Contents:
    """Read a record of the events topic, whoever wrote it. `arrived` is its timestamp."""
    if key in _WHOLE:
        decoded = decode_events(value or b"", None)
        return Contents(decoded.events, [], decoded.rejections, _WHOLE[key])
    decoded = decode_events(value or b"", arrived)
    contents = Contents([], [], decoded.rejections, decoded.whole)
    for event in decoded.events:
        placed = key is not None and names.partition(event.session_id) == partition
        (contents.placed if placed else contents.misplaced).append(event)
    return contents
