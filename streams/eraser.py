"""Erases sessions and users: first in Kafka, where it lasts, then in Redis."""

from collections.abc import Iterable

from aiokafka import AIOKafkaProducer

from schemas.names import Names
from schemas.settings import Settings
from streams.clients import AnyRedis, now_ms
from streams.erasures import Erasure, Erasures, Kind, erasure_record
from streams.history import Histories
from streams.pins import pins_record
from streams.store import SessionStore
from streams.writer import send


class Eraser:
    def __init__(self, producer: AIOKafkaProducer, redis: AnyRedis, names: Names) -> None:
        self._producer = producer
        self._names = names
        self._store = SessionStore(redis, names)
        self._histories = Histories(redis, names)

    async def erase(self, kind: Kind, *ids: str) -> list[Erasure]:
        """Erase all that has arrived so far. If this raises one of `OUTAGES`, call it again."""
        if kind == "user":
            await send(self._producer, [pins_record(self._names, id_) for id_ in ids])
        times = await send(self._producer, [erasure_record(self._names, kind, id_) for id_ in ids])
        erasures = [Erasure(kind, id_, at) for id_, at in zip(ids, times, strict=True)]
        await self.purge(erasures)
        return erasures

    async def purge(self, erasures: Iterable[Erasure]) -> None:
        """Remove from Redis what the erasures cover. Doing so twice does no harm."""
        for kind, id_, at in erasures:
            if kind == "session":
                await self._store.erase(id_, at)
                await self._histories.erase_session(id_, at)
            else:
                await self._histories.erase_user(id_, at)
                # Its sessions get erasures of their own, as their anonymous events do not name the user.
                await self.erase("session", *await self._store.sessions_of(id_, at))


class Sweeper:
    """Purges again between a worker's batches, as one under way may have written a session back."""

    def __init__(self, settings: Settings, erasures: Erasures, eraser: Eraser) -> None:
        self._seconds = settings.session_seconds
        self._erasures = erasures
        self._eraser = eraser
        self._swept = 0

    @property
    def behind(self) -> bool:
        return self._swept < len(self._erasures.log)

    async def sweep(self, again: bool = False) -> None:
        """`again` is for a Redis that may have gone back to before an erasure."""
        log = self._erasures.log
        if again:
            self._swept = 0
        if self._swept < (end := len(log)):
            expired = now_ms() - 2000 * self._seconds
            await self._eraser.purge([erasure for erasure in log[self._swept : end] if erasure.at > expired])
            self._swept = end
