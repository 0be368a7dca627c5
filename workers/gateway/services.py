"""The parts that a gateway's routes and sockets share."""

import asyncio
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from aiokafka import AIOKafkaProducer

from recommender.folder import PRODUCTS, read_products
from recommender.returning.classifier import FILE as CLASSIFIER
from recommender.rules import NO_OPTIONS, present
from schemas.delivery import ListOptions, RankedList
from schemas.lists import Recommendations
from schemas.names import Names
from schemas.settings import Settings
from streams.catalog import LiveCatalog
from streams.clients import AnyRedis
from streams.health import Health
from streams.heartbeat import Heartbeat
from streams.lists import Lists
from streams.writer import EventWriter
from workers.follower import ModelFollower
from workers.gateway.hub import Hub
from workers.gateway.intake import Intake
from workers.gateway.limits import Addresses, Rate
from workers.gateway.refusal import Refusal
from workers.gateway.tokens import Tokens
from workers.gateway.traffic import Traffic
from workers.welcome import Welcome


class Services:
    def __init__(
        self, settings: Settings, api_key: str, names: Names, producer: AIOKafkaProducer, redis: AnyRedis
    ) -> None:
        self.settings, self.names, self.producer, self.redis = settings, names, producer, redis
        self.tokens = Tokens(api_key, settings.prefix, settings.token_seconds)
        self.addresses = Addresses(settings.trusted_proxies)
        self.session_rate = Rate(settings.session_rate, "new sessions from this address")
        self.rate = Rate(settings.event_rate, "events and reads for this session")
        self.heartbeat = Heartbeat(redis, names, "gateway")
        self.health = Health(settings, names, redis)
        self.intake = Intake(
            EventWriter(producer, names), self.rate, settings.browser_purchases, self.heartbeat.counts
        )
        self.live = LiveCatalog(settings)
        self.lists = Lists(redis, names)
        self.welcome = Welcome(settings, names, redis, self.live)
        self.hub = Hub(redis, self.lists, settings.max_sockets)
        self.traffic = Traffic(self.health, self.hub.sockets)
        self.rules = lru_cache(settings.under)
        self.models = ModelFollower(settings, self._swap_model, files=[PRODUCTS, CLASSIFIER])

    def present(self, ranked: RankedList, options: ListOptions) -> Recommendations:
        return present(ranked, self.live.catalog, self.rules(ranked.arm), options)

    async def latest(
        self, session_id: str, user_id: str | None = None, options: ListOptions = NO_OPTIONS
    ) -> RankedList:
        (ranked,) = await self.lists.latest([session_id])
        if ranked is None and user_id:
            ranked = await self.welcome.list_for(session_id, user_id, options)
        if ranked is None:
            raise Refusal(404, "This session has no list.")
        return ranked

    async def _swap_model(self, folder: Path | None, _deltas: Sequence[bytes]) -> None:
        """Of a model, a gateway needs only the products and the welcome classifier."""
        if folder:
            await self.live.rebase(await asyncio.to_thread(read_products, folder))
            await asyncio.to_thread(self.welcome.load, folder)
