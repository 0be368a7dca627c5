"""Who asked to be forgotten, as a compacted topic that every worker follows."""

import asyncio
from collections.abc import Callable
from typing import Literal, NamedTuple, cast

from aiokafka import TopicPartition

from schemas.names import Names
from schemas.settings import Settings
from streams.clients import open_consumer, persist
from streams.records import Record

Kind = Literal["session", "user"]


class Erasure(NamedTuple):
    kind: Kind
    id: str
    at: int
    """The broker's time, in epoch milliseconds. What arrives later is a new beginning."""


def erasure_record(names: Names, kind: Kind, id_: str) -> Record:
    return Record(names.topic("erasures"), 0, f"{kind}:{id_}".encode(), b'{"version":1}')


class Erasures:
    def __init__(self, settings: Settings, names: Names) -> None:
        self.sessions: dict[str, int] = {}
        self.users: dict[str, int] = {}
        self.log: list[Erasure] = []
        """Only ever appended to, so a position in it tells which are new."""
        self.on_erasure: Callable[[], object] = lambda: None
        self._settings = settings
        self._partition = TopicPartition(names.topic("erasures"), 0)
        self._offset = 0

    def covers(self, session_id: str, user_id: str | None, arrived_ms: float) -> bool:
        return arrived_ms <= self.sessions.get(session_id, -1) or (
            user_id is not None and arrived_ms <= self.users.get(user_id, -1)
        )

    def add(self, erasure: Erasure) -> None:
        known = self.sessions if erasure.kind == "session" else self.users
        if erasure.at > known.get(erasure.id, -1):
            known[erasure.id] = erasure.at
            self.log.append(erasure)
            self.on_erasure()

    async def start(self) -> None:
        """Learn of every erasure so far."""
        await persist(lambda: self._read(forever=False))

    async def follow(self) -> None:
        await persist(lambda: self._read(forever=True))

    async def _read(self, forever: bool) -> None:
        partition = self._partition
        async with open_consumer(self._settings, fetch_max_wait_ms=2000 if forever else 10) as consumer:
            consumer.assign([partition])
            consumer.seek(partition, self._offset)
            end = float("inf") if forever else (await consumer.end_offsets([partition]))[partition]
            while await consumer.position(partition) < end:
                for record in (await consumer.getmany(timeout_ms=5000 if forever else 100)).get(
                    partition, ()
                ):
                    kind, _, id_ = (record.key or b"").decode(errors="replace").partition(":")
                    if kind in ("session", "user"):
                        self.add(Erasure(cast(Kind, kind), id_, record.timestamp))
                    self._offset = record.offset + 1
                await asyncio.sleep(0)
