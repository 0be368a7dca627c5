"""Each session's latest list in Redis. The newest revision wins, and is published as it is stored."""

from collections.abc import Sequence

from msgspec import msgpack
from redis.asyncio import Redis, RedisCluster

from schemas.delivery import RankedList

# One key a call, so any node of a cluster can run it. Sent whole, so a restarted Redis needs no reload.
_STORE = """
if tonumber(redis.call('HGET', KEYS[1], 'revision') or -1) >= tonumber(ARGV[1]) then return 0 end
redis.call('HSET', KEYS[1], 'revision', ARGV[1], 'list', ARGV[2])
redis.call('EXPIRE', KEYS[1], ARGV[3])
redis.call('PUBLISH', KEYS[1], ARGV[2])
return 1"""

_encode = msgpack.Encoder().encode
decode_list = msgpack.Decoder(RankedList).decode


class Lists:
    """Every method takes a batch, and makes one round trip."""

    def __init__(self, redis: Redis | RedisCluster, prefix: str) -> None:
        self._redis = redis
        self._prefix = f"{prefix}:list:"

    def key(self, session_id: str) -> str:
        """Where the session's list is stored, and the channel on which it is published."""
        return self._prefix + session_id

    async def store(self, lists: Sequence[RankedList], seconds: int) -> list[bool]:
        """Keep each list for `seconds` unless a newer one is there, and say which were kept. Safe to retry."""
        pipeline = self._redis.pipeline(transaction=False)
        for ranked in lists:
            key = self.key(ranked.session_id)
            pipeline.execute_command("EVAL", _STORE, 1, key, ranked.revision, _encode(ranked), seconds)
        return [bool(kept) for kept in await pipeline.execute()]

    async def latest(self, session_ids: Sequence[str]) -> list[RankedList | None]:
        pipeline = self._redis.pipeline(transaction=False)
        for session_id in session_ids:
            pipeline.hget(self.key(session_id), "list")
        return [decode_list(stored) if stored else None for stored in await pipeline.execute()]

    async def erase(self, session_ids: Sequence[str]) -> None:
        pipeline = self._redis.pipeline(transaction=False)
        for session_id in session_ids:
            pipeline.delete(self.key(session_id))
        await pipeline.execute()
