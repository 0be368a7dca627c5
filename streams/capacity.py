"""Shares products out between sessions: reservations for the scarce ones, and the fairness term."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from math import ceil
from operator import itemgetter
from typing import NamedTuple

from msgspec import msgpack
from xxhash import xxh3_128_hexdigest

from recommender.catalog import Catalog
from recommender.fairness import Exposure
from recommender.rules import deliver
from schemas.delivery import ListOptions, RankedList
from schemas.lists import Item
from schemas.settings import Settings
from streams.clients import AnyRedis

DEPTHS = (2, 10, 100)
"""How many lists' worth of products a session bids for. Only those left short go on to the next."""

_RESERVE = files("streams").joinpath("capacity.lua").read_text()
_RELEASE = """
local record = redis.call('GET', KEYS[1])
for key in pairs(record and cmsgpack.unpack(record)[5] or {}) do redis.call('ZREM', key, ARGV[1]) end
redis.call('DEL', KEYS[1])"""


class Claim(NamedTuple):
    member: str
    revision: int
    milliseconds: int
    limit: int
    per_category: int
    per_brand: int


Wish = tuple[int, int, int, str, str]
"""The session's key and the product's (from 1; 0 if it is not scarce), its capacity, category and brand."""


class Supply:
    def __init__(self, redis: AnyRedis, settings: Settings, counts: Counter[str] | None = None) -> None:
        """`counts` is told of the lists left short because what they wanted was all reserved."""
        self._redis = redis
        self._counts = Counter() if counts is None else counts
        # One hash tag, as a batch's reservations are one atomic step. The number is the format's version.
        self._sessions = f"{settings.prefix}:{{supply}}:1:session:"
        self._products = f"{settings.prefix}:{{supply}}:1:product:"
        self._rules = cache(settings.under)
        self._uncapped = cache(
            lambda arm: replace(settings.under(arm), max_per_category=None, max_per_brand=None)
        )
        self._exposure = Exposure()

    async def allocate(
        self, lists: Sequence[RankedList], user_ids: Sequence[str | None], catalog: Catalog
    ) -> None:
        """Apply the fairness term to each ranking, and note on each list what is reserved for it."""
        for ranked in lists:
            if (rules := self._rules(ranked.arm)).fairness:
                ranked.ranking = self._exposure.spread(ranked.ranking, rules.fairness)
                items = deliver(ranked.ranking, catalog, rules, refill=False)
                self._exposure.record(catalog.product(item.sku) for item in items)
        if catalog.scarce:
            by_age = sorted(zip(lists, user_ids, strict=True), key=lambda pair: pair[0].revision)
            newest = {ranked.session_id: (ranked, user_id) for ranked, user_id in by_age}
            bidders = [bidder for bidder in newest.values() if self._rules(bidder[0].arm).hold_seconds]
            for depth in DEPTHS:
                if bidders:
                    bidders = await self._reserve(bidders, catalog, depth)
            for ranked in lists:
                latest, _ = newest[ranked.session_id]
                ranked.held, ranked.held_until = latest.held, latest.held_until

    async def release(self, session_id: str) -> None:
        member = _member(session_id)
        await self._redis.eval(_RELEASE, 1, self._sessions + member, member)

    async def _reserve(
        self, bidders: list[tuple[RankedList, str | None]], catalog: Catalog, depth: int
    ) -> list[tuple[RankedList, str | None]]:
        """One greedy pass over all the bids. Returns the bidders that are short and have more to bid for."""
        claims = [self._claim(ranked) for ranked, _ in bidders]
        bids = [self._bids(ranked, user_id, catalog, depth) for ranked, user_id in bidders]
        keys: dict[str, int] = {}
        wishes: list[tuple[float, Wish]] = []
        for session, items in enumerate(bids, 1):
            for item in items:
                entry = catalog.entries.get(item.sku)
                if entry is None:
                    wishes.append((item.score, (session, 0, 0, "", "")))
                    continue
                key = keys.setdefault(item.sku, len(claims) + len(keys) + 1) if entry.capacity else 0
                wish = (session, key, entry.capacity or 0, entry.category or "", entry.brand or "")
                wishes.append((item.score, wish))
        wishes.sort(key=itemgetter(0), reverse=True)
        names = [self._sessions + claim.member for claim in claims] + [self._products + sku for sku in keys]
        batch = msgpack.encode((claims, [wish for _, wish in wishes], depth))
        records = msgpack.decode(await self._redis.eval(_RESERVE, len(names), *names, batch))
        short = []
        for bidder, claim, items, (_, _, until, full, held) in zip(
            bidders, claims, bids, records, strict=True
        ):
            ranked, _ = bidder
            ranked.held_until = until
            ranked.held = {key.removeprefix(self._products): held[key] for key in held}
            if full:
                continue
            if len(items) == claim.limit * depth and depth != DEPTHS[-1]:
                short.append(bidder)
            elif any(item.sku in keys and item.sku not in ranked.held for item in items):
                self._counts["short_lists"] += 1
        return short

    def _claim(self, ranked: RankedList) -> Claim:
        rules = self._rules(ranked.arm)
        return Claim(
            _member(ranked.session_id),
            ranked.revision,
            ceil(rules.hold_seconds * 1000),
            rules.list_length,
            rules.max_per_category or -1,
            rules.max_per_brand or -1,
        )

    def _bids(self, ranked: RankedList, user_id: str | None, catalog: Catalog, depth: int) -> list[Item]:
        """The session's best products. Caps wait for the greedy pass, as they depend on what it wins."""
        rules = self._uncapped(ranked.arm)
        themselves = (user_id,) if user_id and catalog.describe(user_id).capacity else ()
        options = ListOptions(limit=rules.list_length * depth, exclude=themselves)
        return deliver(ranked.ranking, catalog, rules, options, refill=ranked.trigger != "welcome")


def _member(session_id: str) -> str:
    """A digest, so that an erased user's sessions leave no name behind while their holds run out."""
    return xxh3_128_hexdigest(session_id.encode())
