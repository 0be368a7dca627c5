"""Who asked to be forgotten, as a compacted topic that every worker follows."""

from collections.abc import Callable
from typing import Literal, NamedTuple, cast

from aiokafka import ConsumerRecord

from schemas.names import Names
from schemas.settings import Settings
from streams.reader import TopicFollower
from streams.records import Record

Kind = Literal["session", "user"]


class Erasure(NamedTuple):
    kind: Kind
    id: str
    at: int
    """The broker's time, in epoch milliseconds. What arrives later is a new beginning."""


def erasure_record(names: Names, kind: Kind, id_: str) -> Record:
    return Record(names.topic("erasures"), 0, f"{kind}:{id_}".encode(), b'{"version":1}')


class Erasures(TopicFollower):
    def __init__(self, settings: Settings, names: Names) -> None:
        super().__init__(settings, names.topic("erasures"))
        self.sessions: dict[str, int] = {}
        self.users: dict[str, int] = {}
        self.log: list[Erasure] = []
        """Only ever appended to, so a position in it tells which are new."""
        self.on_erasure: Callable[[], object] = lambda: None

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

    def on_record(self, record: ConsumerRecord) -> None:
        kind, _, id_ = (record.key or b"").decode(errors="replace").partition(":")
        if kind in ("session", "user"):
            self.add(Erasure(cast(Kind, kind), id_, record.timestamp))
