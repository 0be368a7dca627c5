"""Lets one trainer work at a time. Any other waits, and takes over when that one ends."""

import asyncio
import fcntl
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO

from streams.clients import OUTAGES, persist
from streams.context import Context

LEASE_MS = 15_000
PAUSE_SECONDS = 1

_CLAIM = """
if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1"""

log = logging.getLogger(__name__)


class Turn:
    """A file lock settles it among trainers that share a folder, and a lease in Redis among the others."""

    def __init__(self, context: Context, folder: Path) -> None:
        self._redis, self._key, self._folder = context.redis, context.names.key("trainer.1", "lease"), folder
        # The same after a restart, which then need not wait for its own lease to run out.
        self._owner = f"{socket.gethostname()}:{folder.resolve()}"

    @asynccontextmanager
    async def taken(self) -> AsyncIterator[None]:
        self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(exist_ok=True)
        with (self._folder / "trainer.lock").open("a") as lock:
            waiting = False
            while not (_locked(lock) and await persist(self._claim)):
                if not waiting:
                    waiting = True
                    log.info("Another trainer is at work; waiting to take over")
                await asyncio.sleep(PAUSE_SECONDS)
            try:
                yield
            finally:
                with suppress(*OUTAGES):
                    async with asyncio.timeout(1):
                        await self._claim(1)

    async def keep(self) -> None:
        while await persist(self._claim):  # noqa: ASYNC110
            await asyncio.sleep(PAUSE_SECONDS)
        raise RuntimeError("Another trainer has taken over.")

    async def _claim(self, milliseconds: int = LEASE_MS) -> bool:
        return bool(
            await self._redis.execute_command("EVAL", _CLAIM, 1, self._key, self._owner, milliseconds)
        )


def _locked(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
