"""Each known user's history in Redis. It is a set, so adding a mark twice changes nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from hashlib import blake2b
from math import inf

from msgspec import json

from schemas.codec import MAX_AHEAD_MS
from schemas.histories import KEPT_MS, MAX_MARKS, Mark
from schemas.names import Names
from streams.blocks import Blocks
from streams.clients import AnyRedis, now_ms
from streams.line import Line
from streams.store import State

# Sorted sets, scored by event time, with the format's version in their keys. A history's members are a
# session's digest, a time and a SKU. A session's owners lead an erasure to the histories that hold it.
_HISTORY, _OWNERS = "history.1", "owners.1"
_DIGEST_LENGTH = 24

# ARGV: the oldest time to keep, how long a member lasts, how many are kept, then each key's members.
_ADD = """
for i, key in ipairs(KEYS) do
    for member, time in pairs(cjson.decode(ARGV[i + 3])) do redis.call('ZADD', key, 'GT', time, member) end
    redis.call('ZREMRANGEBYSCORE', key, 0, '(' .. ARGV[1])
    redis.call('ZREMRANGEBYRANK', key, 0, -1 - ARGV[3])
    redis.call('PEXPIREAT', key, redis.call('ZRANGE', key, -1, -1, 'WITHSCORES')[2] + ARGV[2])
end"""


def new_marks(states: Mapping[str, State], closed: Iterable[Blocks]) -> Iterator[Mark]:
    """What blocks that have just been merged add to histories. It follows `returning.marks.marks_of`."""
    for blocks in closed:
        id_, state = blocks.session_id, states[blocks.session_id]
        if not state.users:
            continue
        owner = next(iter(state.users)) if len(state.users) == 1 else None
        for user, named_at in state.users.items():
            if named_at != blocks.arrived:
                continue
            if owner:
                yield Mark(user, id_, state.session.first_event or 0, None)
                yield from (Mark(user, id_, time, sku) for time, _, sku in state.session.purchases)
            elif times := [event.timestamp for event in blocks.events if event.user_id == user]:
                yield Mark(user, id_, min(times), None)
        for event in blocks.events:
            if event.type == "purchase" and event.sku and (buyer := event.user_id or owner):
                yield Mark(buyer, id_, event.timestamp, event.sku)


class Histories:
    def __init__(self, redis: AnyRedis, names: Names) -> None:
        self._redis = redis
        self._names = names

    async def add(self, marks: Iterable[Mark]) -> None:
        """In one round trip, or none if no mark is recent enough."""
        oldest = now_ms() - KEPT_MS
        sets: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        for user_id, session_id, time, sku in marks:
            if time >= oldest:
                user, session = _digest(user_id), _digest(session_id)
                sets[_HISTORY, user][f"{session}{time} {sku or ''}"] = time
                sets[_OWNERS, session][user] = max(time, sets[_OWNERS, session].get(user, 0))
        if not sets:
            return
        slots: defaultdict[int, dict[str, bytes]] = defaultdict(dict)
        for (kind, id_), members in sets.items():
            slots[self._slot(id_)][self._key(kind, id_)] = json.encode(members)
        limits = (oldest, KEPT_MS, MAX_MARKS)
        await Line(self._redis).send(
            [("EVAL", _ADD, len(slot), *slot, *limits, *slot.values()) for slot in slots.values()]
        )

    async def read(self, user_id: str) -> list[tuple[int, str]]:
        """Times and SKUs, oldest first. A session's start has an empty SKU."""
        members = await self._members(self._key(_HISTORY, _digest(user_id)))
        parts = (member[_DIGEST_LENGTH:].partition(" ") for member in members)
        return [(int(time), sku) for time, _, sku in parts]

    async def erase_user(self, user_id: str, at_ms: int) -> None:
        """Remove every mark that could have arrived by then."""
        user, until = _digest(user_id), at_ms + MAX_AHEAD_MS
        key = self._key(_HISTORY, user)
        sessions = {member[:_DIGEST_LENGTH] for member in await self._members(key, until)}
        disowning = [("ZREM", self._key(_OWNERS, session), user) for session in sessions]
        await Line(self._redis).send([*disowning, ("ZREMRANGEBYSCORE", key, 0, until)])

    async def erase_session(self, session_id: str, at_ms: int) -> None:
        session, until = _digest(session_id), at_ms + MAX_AHEAD_MS
        owners = self._key(_OWNERS, session)
        if users := await self._members(owners):
            for key in (self._key(_HISTORY, user) for user in users):
                if its := [
                    member for member in await self._members(key, until) if member.startswith(session)
                ]:
                    await self._redis.zrem(key, *its)
            await self._redis.zremrangebyscore(owners, 0, until)

    async def _members(self, key: str, until_ms: float = inf) -> list[str]:
        members: list[bytes] = await self._redis.execute_command("ZRANGEBYSCORE", key, 0, until_ms)
        return [member.decode() for member in members]

    def _key(self, kind: str, digest: str) -> str:
        return self._names.key(kind, digest, self._slot(digest))

    def _slot(self, digest: str) -> int:
        return int(digest, 16) % self._names.partitions


def _digest(id_: str) -> str:
    """Short whatever the id, and no name is left behind in a key that outlives an erasure."""
    return blake2b(id_.encode(), digest_size=_DIGEST_LENGTH // 2).hexdigest()
