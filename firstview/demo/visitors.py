"""Generated visitors, who act out generated sessions through the gateway as browsers would."""

import asyncio
import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle

import aiohttp
import msgspec

from firstview.demo.gateway import Gateway
from schemas.events import Event
from schemas.lists import Recommendations
from schemas.products import Product

PAUSE_SECONDS = (0.4, 1.6)
PATIENCE_SECONDS = 10
CLICK_SHARE = 0.2


@dataclass
class Arrival:
    """A list, the event that caused it, and the milliseconds between the two."""

    event: Event
    recommendations: Recommendations
    latency: float


@dataclass
class Visitors:
    gateway: Gateway
    products: dict[str, Product]
    on_list: Callable[[Arrival], None]

    async def run(self, scripts: list[list[Event]], count: int) -> None:
        """Keeps `count` visitors in the shop. Each pauses before every event, which bounds the rate."""
        endless = cycle(scripts)
        async with asyncio.TaskGroup() as group:
            for _ in range(count):
                group.create_task(self._keep_visiting(endless))

    async def _keep_visiting(self, scripts: Iterator[list[Event]]) -> None:
        for script in scripts:
            await _pause()
            # While a worker restarts, visitors give up and others come.
            with suppress(aiohttp.ClientError, ConnectionError, TimeoutError):
                await self._visit(script)

    async def _visit(self, script: list[Event]) -> None:
        user_id = script[0].user_id
        grant = await self.gateway.grant(user_id)
        async with self.gateway.http.ws_connect(f"{self.gateway.url}/v1/ws") as socket:
            await socket.send_json({"token": grant.token, "unseen": True})
            viewed = False
            for event in script:
                viewed |= event.type == "view"
                if event.type != "purchase":
                    offer = await self._act(socket, event, expect_list=viewed and event.type != "page")
                    if offer and offer.items and random.random() < CLICK_SHARE:
                        sku = random.choice(offer.items[:5]).sku
                        click = msgspec.structs.replace(event, type="view", sku=sku, query=None)
                        await self._act(socket, click, expect_list=True)
        if bought := [(self.products[e.sku], 1) for e in script if e.type == "purchase" and e.sku]:
            await self.gateway.report_order(grant.session_id, user_id, bought)

    async def _act(
        self, socket: aiohttp.ClientWebSocketResponse, event: Event, expect_list: bool
    ) -> Recommendations | None:
        await _pause()
        now, sent = time.time_ns() // 1_000_000, time.perf_counter()
        facts = {"type": event.type, "sku": event.sku, "query": event.query, "url": event.url}
        await socket.send_json([facts | {"timestamp": now}])
        if not expect_list:
            return None
        async with asyncio.timeout(PATIENCE_SECONDS):
            async for message in socket:
                body = message.json() if message.type is aiohttp.WSMsgType.TEXT else {}
                if "items" in body and body["trigger"] != "welcome" and body["timestamp"] >= now:
                    offer = msgspec.convert(body, Recommendations)
                    self.on_list(Arrival(event, offer, (time.perf_counter() - sent) * 1000))
                    return offer
        raise ConnectionError("The gateway closed the socket.")


async def _pause() -> None:
    await asyncio.sleep(random.uniform(*PAUSE_SECONDS))
