"""Each session's latest list in Redis. The newest revision wins, and is published as it is stored."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import msgpack

from schemas.delivery import RankedList
from schemas.names import Names
from streams.clients import AnyRedis
from streams.line import Command, Line

# Sent whole each time, so a restarted Redis needs no reload.
_STORE = """
for i, key in ipairs(KEYS) do
  local revision, list = ARGV[2 * i], ARGV[2 * i + 1]
  if tonumber(redis.call('HGET', key, 'revision') or -1) < tonumber(revision) then
    redis.call('HSET', key, 'revision', revision, 'list', list)
    redis.call('EXPIRE', key, ARGV[1])
    redis.call('PUBLISH', key, list)
  end
end"""

_encode = msgpack.Encoder().encode
decode_list = msgpack.Decoder(RankedList).decode


class Lists:
    """Every method takes a batch, and makes at most one round trip."""

    def __init__(self, redis: AnyRedis, names: Names) -> None:
        self._line = Line(redis)
        self._names = names

    def key(self, session_id: str) -> str:
        """Where the session's list is stored, and the channel on which it is published."""
        return self._names.key("list", session_id)

    def storing(self, lists: Iterable[RankedList], seconds: int) -> Iterator[Command]:
        """The commands that keep each list for `seconds`, unless a newer one is there. Safe to repeat."""
        slots: defaultdict[int, list[RankedList]] = defaultdict(list)
        for ranked in lists:
            slots[self._names.partition(ranked.session_id)].append(ranked)
        for batch in slots.values():
            keys = [self.key(ranked.session_id) for ranked in batch]
            values = [value for ranked in batch for value in (ranked.revision, _encode(ranked))]
            yield "EVAL", _STORE, len(keys), *keys, seconds, *values

    async def store(self, lists: Iterable[RankedList], seconds: int) -> None:
        await self._line.send(list(self.storing(lists, seconds)))

    async def latest(self, session_ids: Sequence[str]) -> list[RankedList | None]:
        replies = await self._line.send(
            [("HGET", self.key(session_id), "list") for session_id in session_ids]
        )
        return [decode_list(stored) if stored else None for stored in replies]
