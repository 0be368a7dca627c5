"""How requests lie in the records of the requests topic."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec import DecodeError, Raw, msgpack

from schemas.names import Names
from schemas.sessions import Request
from streams.records import RECORD_BYTES, Record

MAX_REQUESTS = 200
"""A record is the least that a scorer takes on, so it should be a moment's work."""

log = logging.getLogger(__name__)

_KEY = b"requests/1"
_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(list[Request]).decode


def pack_requests(names: Names, partition: int, requests: Iterable[Request]) -> Iterator[Record]:
    packed: list[Raw] = []
    size = 0
    for request in map(_encode, requests):
        if packed and (len(packed) == MAX_REQUESTS or size + len(request) > RECORD_BYTES):
            yield Record(names.topic("requests"), partition, _KEY, _encode(packed))
            packed, size = [], 0
        packed.append(Raw(request))
        size += len(request)
    if packed:
        yield Record(names.topic("requests"), partition, _KEY, _encode(packed))


def unpack_requests(key: bytes | None, value: bytes | None) -> list[Request]:
    with suppress(DecodeError):
        if key == _KEY:
            return _decode(value or b"")
    log.error("Skipped a record of the requests topic that no session worker of this version wrote")
    return []
