"""Keeps the serving model's products underneath the gateway's live catalog."""

import asyncio
from pathlib import Path

from schemas.settings import Settings
from streams.catalog import LiveCatalog


class ModelProducts:
    def __init__(self, settings: Settings, live: LiveCatalog) -> None:
        self._settings, self._live = settings, live

    async def refresh(self) -> None:
        if self._settings.model:
            from recommender.folder import read_products

            await self._live.rebase(await asyncio.to_thread(read_products, Path(self._settings.model)))

    async def follow(self) -> None:
        pass
