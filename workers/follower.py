"""Follows the model store, for the workers that serve. It imports nothing heavy."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from recommender.store import NO_MODEL, Store, key_of, open_store
from recommender.versions import Head
from schemas.settings import Settings

POLL_SECONDS = 1.0
MAX_PAUSE_SECONDS = 30.0

OnBase = Callable[[Path | None, Sequence[bytes]], Awaitable[None]]
"""Takes a model's folder, or None for no model, and the deltas that go on top of it."""
OnDelta = Callable[[bytes], Awaitable[None]]

log = logging.getLogger(__name__)


class ModelFollower:
    """Without an `on_delta`, no delta is read. `files` are those of a model that `on_base` needs."""

    def __init__(
        self,
        settings: Settings,
        on_base: OnBase,
        on_delta: OnDelta | None = None,
        files: Sequence[str] | None = None,
    ) -> None:
        self._settings, self._on_base, self._on_delta, self._files = settings, on_base, on_delta, files
        self._store = open_store(settings)
        self._given = key_of(settings.model)
        self._superseded: str | None = None
        self._key: str | None = None
        self._deltas: list[str] = []

    async def start(self) -> None:
        """Load the store's serving model, or else the one that we were given."""
        if not await self._try() or self._key is None:
            await self._on_base(Path(self._settings.model) if self._settings.model else None, ())
            self._key, self._deltas = self._given, []

    async def follow(self) -> None:
        pause = first = min(POLL_SECONDS, self._settings.round_seconds)
        while self._store:
            await asyncio.sleep(pause)
            pause = first if await self._try() else min(2 * pause, MAX_PAUSE_SECONDS)

    async def _try(self) -> bool:
        try:
            await self.poll()
        except Exception as error:  # Each kind of storage fails in its own way, and none may stop a list.
            log.warning("Cannot follow the model store, so the model stays", extra={"error": repr(error)})
            return False
        return True

    async def poll(self) -> None:
        if not (store := self._store):
            return
        head = await asyncio.to_thread(store.current)
        if not self._applies(head):
            return
        key, names = head.serving.key, head.deltas if self._on_delta else []
        if key != self._key or names[: len(self._deltas)] != self._deltas:
            await self._load(store, key, names)
        while self._on_delta and len(self._deltas) < len(names):
            name = names[len(self._deltas)]
            await self._on_delta((await asyncio.to_thread(store.delta, name)).delta)
            self._deltas.append(name)

    async def _load(self, store: Store, key: str, names: list[str]) -> None:
        with ExitStack() as exits:
            folder = await asyncio.to_thread(exits.enter_context, store.base(key, self._files))
            deltas = await asyncio.to_thread(lambda: [store.delta(name).delta for name in names])
            await self._on_base(folder, deltas)
        self._key, self._deltas = key, names
        log.info("Loaded a model version", extra={"key": key, "deltas": len(names)})

    def _applies(self, head: Head) -> bool:
        """Started with a new model, we serve that until the trainer too has been given a new one."""
        if self._settings.model and head.given == NO_MODEL:
            return False
        if self._superseded is None:
            is_new = self._settings.model and head.given != self._given
            self._superseded = head.given if is_new else ""
        if head.given != self._superseded:
            self._superseded = ""
        return head.given != self._superseded
