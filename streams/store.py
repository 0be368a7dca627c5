"""Session state in Redis, and for each partition the offset up to which that state is complete."""

import secrets
from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec import Struct, msgpack

from schemas.names import Names
from schemas.sessions import Session
from streams.clients import AnyRedis
from streams.line import Line

# The format's version is in the keys. A new one finds no checkpoint, and so is rebuilt from Kafka.
_SESSION, _USER, _CHECKPOINT = "session.1", "user.1", "checkpoint.1"

# KEYS: the checkpoint, the sessions, then users. ARGV: the old and the new checkpoint, seconds to live,
# how many sessions, their states, then a session id for each user.
_WRITE = """
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
local sessions, now = tonumber(ARGV[4]), redis.call('TIME')[1]
for i = 2, sessions + 1 do redis.call('SET', KEYS[i], ARGV[i + 3], 'EX', ARGV[3]) end
for i = sessions + 2, #KEYS do
    redis.call('ZADD', KEYS[i], now, ARGV[i + 3])
    redis.call('ZREMRANGEBYSCORE', KEYS[i], 0, now - ARGV[3] - 1)
    redis.call('EXPIRE', KEYS[i], ARGV[3])
end
redis.call('SET', KEYS[1], ARGV[2])
return 1"""

# KEYS: the session, its list, then its users. ARGV: the erasure's time and the session id.
_ERASE = """
local state = redis.call('GET', KEYS[1])
if state and cmsgpack.unpack(state)[1] > tonumber(ARGV[1]) then return end
redis.call('DEL', KEYS[1], KEYS[2])
for i = 3, #KEYS do redis.call('ZREM', KEYS[i], ARGV[2]) end"""


class Overtaken(Exception):
    """Redis does not hold what we last wrote: it lost data, or another worker has written since."""


class State(Struct, array_like=True, gc=False):
    """A session, with the times at which its events arrived."""

    began: int
    arrived: int
    users: dict[str, int]
    """When each user was first named."""
    session: Session


class Checkpoint(NamedTuple):
    """A value that differs with every write, so that it shows any write that was lost or is not ours."""

    value: bytes = b""

    @classmethod
    def at(cls, offset: int) -> "Checkpoint":
        return cls(b"%d %x" % (offset, secrets.randbits(48)))

    @property
    def offset(self) -> int:
        return int(self.value.split()[0]) if self.value else 0


class Page(NamedTuple):
    """Some sessions of one partition, as of a checkpoint."""

    checkpoint: Checkpoint
    states: dict[str, State]


_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(State).decode


class SessionStore:
    def __init__(self, redis: AnyRedis, names: Names, line: type[Line] = Line) -> None:
        self._redis, self._line = redis, line(redis)
        self._names = names

    async def read(self, wanted: Mapping[int, Collection[str]]) -> dict[int, Page]:
        """Sessions by partition, in one round trip."""
        replies = await self._line.send([("MGET", *self._keys(*each)) for each in wanted.items()])
        pages = {}
        for (partition, ids), (checkpoint, *values) in zip(wanted.items(), replies, strict=True):
            states = {id_: _decode(value) for id_, value in zip(ids, values, strict=True) if value}
            pages[partition] = Page(Checkpoint(checkpoint or b""), states)
        return pages

    async def write(
        self, pages: Mapping[int, Page], checkpoints: Mapping[int, Checkpoint], seconds: int
    ) -> None:
        """Store each page with its new checkpoint, unless the one that it was read at has changed."""
        commands = []
        for partition, (checkpoint, states) in pages.items():
            links = [(user, id_) for id_, state in states.items() for user in state.users]
            keys = self._keys(partition, states) + [
                self._names.key(_USER, user, partition) for user, _ in links
            ]
            values = [*map(_encode, states.values()), *(id_.encode() for _, id_ in links)]
            change = (checkpoint.value, checkpoints[partition].value, seconds, len(states))
            commands.append(("EVAL", _WRITE, len(keys), *keys, *change, *values))
        if not all(await self._line.send(commands)):
            raise Overtaken

    async def session(self, session_id: str) -> Session | None:
        state = await self._state(session_id)
        return state.session if state else None

    async def sessions_of(self, user_id: str, until_ms: int) -> list[str]:
        """The sessions that had named the user by then."""
        keys = [self._names.key(_USER, user_id, partition) for partition in range(self._names.partitions)]
        replies = await self._line.send([("ZRANGE", key, 0, -1) for key in keys])
        linked = {at: [id_.decode() for id_ in ids] for at, ids in enumerate(replies)}
        return [
            id_
            for page in (await self.read(linked)).values()
            for id_, state in page.states.items()
            if state.users.get(user_id, until_ms + 1) <= until_ms
        ]

    async def erase(self, session_id: str, until_ms: int) -> None:
        """Remove a session and its list, unless it began anew after that time."""
        names, state = self._names, await self._state(session_id)
        keys = [names.key(_SESSION, session_id), names.key("list", session_id)]
        keys += [
            names.key(_USER, user, names.partition(session_id)) for user in (state.users if state else ())
        ]
        await self._redis.execute_command("EVAL", _ERASE, len(keys), *keys, until_ms, session_id)

    async def _state(self, session_id: str) -> State | None:
        value = await self._redis.get(self._names.key(_SESSION, session_id))
        return _decode(value) if isinstance(value, bytes) else None

    def _keys(self, partition: int, ids: Collection[str]) -> list[str]:
        session = self._names.key(_SESSION, "", partition)
        return [self._names.key(_CHECKPOINT, "sessions", partition), *(session + id_ for id_ in ids)]
