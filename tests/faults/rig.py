"""A stack on servers of its own, with a replay running through it and browsers watching."""

import asyncio
import os
import shutil
import signal
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import aiohttp
import msgspec
import polars as pl
from pipeline_support import connect, content, until

from firstview.servers import Kafka, Redis
from firstview.stack import Stack, Worker
from recommender.logs import by_time, iter_sessions
from recommender.session import advance
from schemas.lists import Recommendations
from schemas.sessions import Session
from streams.clients import OUTAGES, SESSION_TIMEOUT_SECONDS, persist
from streams.heartbeat import living
from streams.replay import replay
from streams.roundtrip import collect

WATCHED = 20
PATIENCE = 900


@dataclass
class Browser:
    """Keeps a socket open, and notes the lists of each connection."""

    session_id: str
    connections: list[list[Recommendations]] = field(default_factory=list)

    @property
    def latest(self):
        return next((lists[-1] for lists in reversed(self.connections) if lists), None)

    async def watch(self, web):
        while True:
            with suppress(aiohttp.ClientError, OSError):
                async with web.post("/v1/sessions", json={"session_id": self.session_id}) as response:
                    response.raise_for_status()
                    token = (await response.json())["token"]
                async with web.ws_connect("/v1/ws") as socket:
                    await socket.send_json({"token": token})
                    self.connections.append([])
                    async for message in socket:
                        if message.type == aiohttp.WSMsgType.TEXT and '"items"' in message.data:
                            self.connections[-1].append(
                                msgspec.json.decode(message.data, type=Recommendations)
                            )
            await asyncio.sleep(0.5)


def client(url, key):
    return aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {key}"})


@dataclass
class Rig:
    """Each public method but the last two is a fault."""

    stack: Stack
    kafka: Kafka | None
    redis: Redis | None
    pipeline: object
    web: aiohttp.ClientSession

    async def kill(self, name):
        with suppress(ProcessLookupError):
            os.kill(self.stack.pids[name], signal.SIGKILL)

    async def freeze(self, name):
        """The worker wakes to find its partitions gone, perhaps in the middle of a batch."""
        pid = self.stack.pids[name]
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGSTOP)
            try:
                await asyncio.sleep(SESSION_TIMEOUT_SECONDS + 2)
            finally:
                os.kill(pid, signal.SIGCONT)

    async def join_and_leave(self, name):
        with Worker(name, self.stack.settings) as worker:
            await until(lambda: self.served_by(worker.pid), PATIENCE)
            await asyncio.sleep(1)
            await asyncio.to_thread(worker.stop)

    async def fail_writes(self):
        redis = self.pipeline.redis

        async def refused():
            return (await redis.info("errorstats")).get("errorstat_OOM", {}).get("count", 0)

        await persist(redis.config_resetstat)
        await redis.config_set("maxmemory", 1)
        await asyncio.sleep(1)
        await until(refused)
        await redis.config_set("maxmemory", 0)

    async def restart_redis(self):
        self.redis.kill()
        await _start(self.redis)

    async def empty_redis(self):
        self.redis.wipe()
        await _start(self.redis)

    async def roll_redis_back(self):
        """As after a failover to a replica that was behind."""
        folder, backup = self.redis.folder, self.redis.folder.with_suffix(".backup")
        self.redis.kill()
        shutil.copytree(folder, backup)
        await _start(self.redis)
        await asyncio.sleep(3)
        self.redis.wipe()
        backup.rename(folder)
        await _start(self.redis)

    async def kill_kafka(self):
        self.kafka.kill()
        await asyncio.sleep(SESSION_TIMEOUT_SECONDS + 1)
        await _start(self.kafka)

    async def served_by(self, pid):
        """The partitions that a worker says it is ready for."""
        with suppress(*OUTAGES):
            beats = await living(self.pipeline.redis, self.pipeline.names)
            return [each for beat in beats if beat.worker.endswith(f"-{pid}") for each in beat.partitions]

    async def survives(self, events, offline, faults, pause=1.0):
        """Replay a share of the log during each fault, and one before and after. Nothing may be lost."""
        requests = {
            session[0].session_id: count
            for session in iter_sessions(events)
            if (count := len(advance(Session(), session)))
        }
        browsers = [Browser(id_) for id_ in sorted(requests, key=requests.get)[-WATCHED:]]
        watching = [asyncio.create_task(browser.watch(self.web)) for browser in browsers]
        try:
            await self._replay_under(events, faults, pause)
            final = await self._final_lists(requests)
            expected = offline.lists(events, self.stack.settings, last_only=True)
            assert {id_: [content(each)] for id_, each in final.items()} == expected

            async def all_stored():
                return await self.pipeline.stored(final, offline.catalog) == final

            async def all_pushed():
                return all(browser.latest == final[browser.session_id] for browser in browsers)

            await until(all_stored, PATIENCE)
            await until(all_pushed)
        finally:
            for task in watching:
                task.cancel()
        for lists in (lists for browser in browsers for lists in browser.connections):
            revisions = [each.revision for each in lists]
            assert revisions == sorted(set(revisions))

    async def _replay_under(self, events, faults, pause):
        ordered = pl.concat(by_time(events))
        share = pl.col("timestamp").rank("min").cast(pl.Int64) * (len(faults) + 2) // (len(ordered) + 1)
        shares = ordered.with_columns(share=share).partition_by("share", include_key=False)
        for part, fault in zip(shares, [None, *faults, None], strict=True):
            speed = (part["timestamp"][-1] - part["timestamp"][0]) / 1000 / (2 * pause)
            sending = asyncio.create_task(replay(self.pipeline.producer, self.pipeline.names, [part], speed))
            await asyncio.sleep(pause)
            if fault:
                await getattr(self, fault[0])(*fault[1:])
            await sending

    async def _final_lists(self, requests):
        """Every request must have had its list, and no session a second first view."""
        final, counts = {}, dict.fromkeys(requests, 0)

        def note(each):
            assert each.trigger == "update" or each.session_id not in final
            final[each.session_id] = each
            counts[each.session_id] += 1

        await collect(self.stack.settings, self.pipeline.names, note)
        assert counts == requests
        return final


async def _start(server):
    server.launch()
    await asyncio.to_thread(server.wait_until_ready)


@asynccontextmanager
async def rigged(stack, kafka=None, redis=None):
    async with connect(stack.settings) as pipeline, client(stack.url, stack.settings.api_key) as web:
        yield Rig(stack, kafka, redis, pipeline, web)
