"""The records that a Faust agent has received and not yet acknowledged."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from faust.types import TP, Message

MAX_BYTES = 1 << 20
_RECORD_OVERHEAD = 400
_HANDOVER_SECONDS = 0.25
"""How long Faust may take to hand over the rest of a fetch, where the rest of a block may be."""


class Backlog:
    """One partition's share. Records are acknowledged in order, and `start` is what gets committed."""

    def __init__(self, partition: TP) -> None:
        self.partition = partition
        self.waiting: list[Message] = []
        self.size = 0
        self.committed: int | None = None
        """The group's offset. Until a record comes, nothing else says where the partition stands."""
        self.first: int | None = None
        self.end: int | None = None
        """The offset after the last record received."""
        self._taken: deque[Message] = deque()

    @property
    def start(self) -> int | None:
        """The offset before which everything is acknowledged."""
        return (self._taken or self.waiting)[0].offset if self.size else self.end or self.committed

    def add(self, record: Message) -> None:
        if self.first is None:
            self.first = record.offset
        if record.offset >= (self.end or 0):
            self.waiting.append(record)
            self.size += _size(record)
            self.end = record.offset + 1

    def take(self) -> list[Message]:
        records, self.waiting = self.waiting, []
        self._taken += records
        return records

    def rewind(self) -> None:
        """Have everything that is not acknowledged taken again."""
        self.waiting[:0] = self._taken
        self._taken.clear()

    def acknowledge(self, before: int) -> None:
        while self._taken and self._taken[0].offset < before:
            self.size -= _size(self._taken.popleft())


def arrival(record: Message) -> int:
    """The record's timestamp in milliseconds; Faust gives seconds."""
    return round(record.timestamp * 1000)


def place(record: Message) -> str:
    return f"{record.topic}, partition {record.partition}, offset {record.offset}"


def _size(record: Message) -> int:
    return len(record.value or b"") + _RECORD_OVERHEAD


B = TypeVar("B", bound=Backlog)


class Inbox(Generic[B]):
    """Lets the agent go on receiving while the last batch is stored, up to a bound."""

    def __init__(self, new_backlog: Callable[[TP], B]) -> None:
        self.backlogs: dict[TP, B] = {}
        self._new_backlog = new_backlog
        self._size = 0
        self._more = False
        self._work = asyncio.Event()
        self._room = asyncio.Event()

    def backlog(self, partition: TP) -> B:
        if partition not in self.backlogs:
            self.backlogs[partition] = self._new_backlog(partition)
        return self.backlogs[partition]

    async def put(self, record: Message, more: bool) -> None:
        """`more` says that further records are at hand, which then join the same batch."""
        self.backlog(record.tp).add(record)
        self._size += _size(record)
        self._more = more
        if not more or self._size > MAX_BYTES:
            self._work.set()
        while self._size > MAX_BYTES:
            self._room.clear()
            await self._room.wait()

    def wake(self) -> None:
        self._work.set()

    async def wait(self, seconds: float) -> None:
        """Until there is work, or that long."""
        self._count()
        await self._wait(seconds)
        if self._more and self._size <= MAX_BYTES:
            await self._wait(_HANDOVER_SECONDS)
        self._more = False

    async def _wait(self, seconds: float) -> None:
        if not self._work.is_set():
            timer = asyncio.get_running_loop().call_later(max(0, seconds), self._work.set)
            await self._work.wait()
            timer.cancel()
        self._work.clear()

    def clear(self) -> None:
        """Forget every partition. After a rebalance Faust delivers all that is uncommitted again."""
        self.backlogs.clear()
        self._count()

    def _count(self) -> None:
        self._size = sum(backlog.size for backlog in self.backlogs.values())
        self._room.set()
