"""The calls that a shop's backend makes to the gateway."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp
import msgspec

from schemas.products import Product


class Grant(msgspec.Struct):
    session_id: str
    token: str
    expires_in: int
    now: int


@dataclass
class Gateway:
    url: str
    key: str
    http: aiohttp.ClientSession

    async def grant(self, user_id: str | None, session_id: str | None = None) -> Grant:
        """A token for a new session or a named one, tied to the user if there is one."""
        named = {"user_id": user_id, "session_id": session_id}
        body = {name: value for name, value in named.items() if value}
        return msgspec.json.decode(await self._post("/v1/sessions", self.key, body), type=Grant)

    async def session_of(self, token: str) -> str:
        """Renewing a browser's token proves which session is its own."""
        return msgspec.json.decode(await self._post("/v1/sessions", token, {}), type=Grant).session_id

    async def report_order(
        self, session_id: str, user_id: str | None, lines: list[tuple[Product, int]]
    ) -> None:
        purchase = {"type": "purchase", "session_id": session_id, "user_id": user_id, "source": "checkout"}
        events = [purchase | {"sku": item.sku, "price": item.price, "quantity": n} for item, n in lines]
        await self._post("/v1/events", self.key, events)

    async def _post(self, path: str, bearer: str, body: Any) -> bytes:
        headers = {"Authorization": f"Bearer {bearer}"}
        async with self.http.post(self.url + path, json=body, headers=headers) as response:
            response.raise_for_status()
            return await response.read()


@asynccontextmanager
async def connect(url: str, key: str) -> AsyncIterator[Gateway]:
    # Each visitor holds a connection, so the default limit of 100 would starve the storefront.
    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(total=20)) as http:
        yield Gateway(url, key, http)
