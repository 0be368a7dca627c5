"""Drives a running pipeline from a test, and works out the lists that it should make."""

import asyncio
from collections import defaultdict
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import msgspec
from support import isolated, new_prefix

from recommender.catalog import Catalog
from recommender.folder import read_products
from recommender.logs import iter_sessions
from recommender.model import Model
from recommender.rules import deliver, present
from recommender.session import advance
from schemas.sessions import Session
from streams.clients import open_consumer, open_producer, open_redis, persist
from streams.eraser import Eraser
from streams.lists import Lists
from streams.roundtrip import collect, drained, exact
from streams.store import SessionStore
from streams.topics import open_topics
from streams.writer import EventWriter


def exact_settings(servers, model_folder, **changes):
    """A prefix of its own, and no deadlines, so that a busy machine changes no list."""
    return replace(exact(isolated(servers, new_prefix())), model=str(model_folder), **changes)


class Offline:
    """The library alone, with no Kafka or Redis."""

    def __init__(self, model_folder):
        self.model = Model.load(model_folder)
        self.catalog = Catalog(read_products(model_folder))

    def lists(self, events, settings, last_only=False):
        """By session: the timestamp, trigger and items of each list."""
        lists = {}
        for session in iter_sessions(events):
            requests = advance(Session(), session)[-1 if last_only else 0 :]
            if requests:
                rankings = self.model.rank([request.session for request in requests])
                lists[session[0].session_id] = [
                    (request.session.timestamp, request.trigger, self._deliver(request, ranking, settings))
                    for request, ranking in zip(requests, rankings, strict=True)
                ]
        return lists

    def _deliver(self, request, ranking, settings):
        return deliver(ranking, self.catalog, settings, variants=self.catalog.variants_in(request.session))


def content(found):
    return found.timestamp, found.trigger, found.items


@asynccontextmanager
async def connect(settings):
    names = await open_topics(settings)
    async with open_producer(settings) as producer, open_redis(settings) as redis:

        async def lists():
            """Every list so far, by session, once the pipeline has drained."""
            found = defaultdict(list)
            await collect(settings, names, lambda each: found[each.session_id].append(each))
            return found

        async def stored(session_ids, catalog):
            """What Redis holds as each session's latest list."""
            ids, latest = list(session_ids), []
            for at in range(0, len(ids), 2000):
                latest += await persist(partial(Lists(redis, names).latest, ids[at : at + 2000]))
            return {each.session_id: present(each, catalog, settings) for each in latest if each}

        async def keys():
            return [key.decode() async for key in redis.scan_iter(f"{settings.prefix}:*", count=5000)]

        async def lose_redis():
            """Delete this stack's keys in one step, as a Redis that came back empty would have."""
            script = "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('DEL', key) end"
            await redis.eval(script, 0, f"{settings.prefix}:*")

        yield SimpleNamespace(
            settings=settings,
            names=names,
            producer=producer,
            redis=redis,
            write=EventWriter(producer, names).write,
            erase=Eraser(producer, redis, names).erase,
            session=SessionStore(redis, names).session,
            drained=lambda: persist(lambda: drained(settings, names)),
            lists=lists,
            stored=stored,
            keys=keys,
            lose_redis=lose_redis,
        )


async def until(condition, seconds=120):
    """Wait for `await condition()` to be truthy, and return that value."""
    async with asyncio.timeout(seconds):
        while not (value := await condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    return value


async def read_topic(settings, topic, decode=lambda record: msgspec.json.decode(record.value)):
    """All that a topic holds now."""
    found = []
    async with open_consumer(settings, topic, fetch_max_wait_ms=50) as consumer:
        for partition, end in (await consumer.end_offsets(list(consumer.assignment()))).items():
            while await consumer.position(partition) < end:
                for records in (await consumer.getmany(timeout_ms=100)).values():
                    found += map(decode, records)
    return found
