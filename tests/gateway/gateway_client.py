"""Talks to a gateway as a shop and its visitors do, and stands where the scorer would."""

import asyncio
from contextlib import asynccontextmanager
from urllib.parse import quote

import aiohttp

from streams.clients import open_consumer, open_redis
from streams.lists import Lists
from streams.records import unpack
from streams.topics import open_topics

PATIENCE = 60


async def until(condition):
    """Wait for `await condition()` to be truthy, and return that value."""
    async with asyncio.timeout(PATIENCE):
        while not (value := await condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return value


class Client:
    def __init__(self, settings, names, http, redis):
        self.settings, self.names, self.http, self.redis = settings, names, http, redis
        self.key = settings.api_key

    async def call(self, method, path, bearer=None, headers=None, **more):
        headers = ({"Authorization": f"Bearer {bearer}"} if bearer else {}) | (headers or {})
        async with self.http.request(method, path, headers=headers, **more) as response:
            is_json = response.content_type == "application/json"
            return response.status, await (response.json() if is_json else response.text())

    async def is_up(self):
        try:
            return await self.call("GET", "/healthz")
        except aiohttp.ClientConnectionError:
            return False

    async def token(self, session_id, **more):
        _, answer = await self.call("POST", "/v1/sessions", self.key, json={"session_id": session_id, **more})
        return answer["token"]

    async def socket(self, token, **hello):
        socket = await self.http.ws_connect("/v1/ws")
        await socket.send_json({"token": token, **hello})
        return socket

    async def read(self, session_id, bearer=None, **params):
        path = f"/v1/sessions/{quote(session_id, safe='')}/recommendations"
        return await self.call("GET", path, bearer or self.key, params=params)

    async def publish(self, *lists):
        await Lists(self.redis, self.names).store(lists, 600)

    async def stored_events(self, session_id):
        """What the events topic holds of a session."""
        found = []
        async with open_consumer(self.settings, self.names.topic("events"), fetch_max_wait_ms=10) as consumer:
            for partition, end in (await consumer.end_offsets(list(consumer.assignment()))).items():
                while await consumer.position(partition) < end:
                    r = await consumer.getone(partition)
                    found += unpack(self.names, r.partition, r.key, r.value, r.timestamp).placed
        return [event for event in found if event.session_id == session_id]


@asynccontextmanager
async def connect(settings):
    names = await open_topics(settings)
    url, connector = f"http://127.0.0.1:{settings.port}", aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(url, connector=connector) as http, open_redis(settings) as redis:
        client = Client(settings, names, http, redis)
        await until(client.is_up)
        yield client


async def receive(socket):
    return await socket.receive_json(timeout=PATIENCE)


async def close_code(socket):
    message = await socket.receive(timeout=PATIENCE)
    assert message.type is aiohttp.WSMsgType.CLOSE, message
    return message.data
