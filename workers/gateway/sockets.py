"""One visitor's WebSocket: a hello and events come in, lists go out."""

import asyncio
import socket
from collections import deque
from contextlib import suppress
from time import time

from aiohttp import WSMsgType, web
from msgspec import Raw, Struct, json

from schemas.api import Hello
from schemas.delivery import ListOptions, RankedList
from streams.clients import OUTAGES, now_ms
from workers.gateway.limits import HELLO_SECONDS, MAX_VISITOR_BYTES
from workers.gateway.refusal import Refusal
from workers.gateway.services import Services
from workers.gateway.tokens import Visitor
from workers.welcome import REVISION as WELCOME_REVISION

HEARTBEAT_SECONDS = 30
UNREAD_BYTES = 1 << 15
"""About what the kernel, and then we, hold for a client that has stopped reading."""


class _HasToken(Struct):
    token: Raw


class Socket:
    def __init__(self, services: Services, request: web.Request) -> None:
        self._services, self._request = services, request
        self._ws = web.WebSocketResponse(
            timeout=2,
            heartbeat=HEARTBEAT_SECONDS,
            compress=False,
            max_msg_size=MAX_VISITOR_BYTES + 1,
            writer_limit=UNREAD_BYTES,
            decode_text=False,
        )
        self._listening_since = now_ms()
        self._visitor: Visitor | None = None
        self._hello = Hello(token="")
        self._frames = 0
        self._revision = -1
        self._resend = False
        self._outbox: deque[RankedList] | None = None
        self._sender: asyncio.Task[None] | None = None

    async def serve(self) -> web.StreamResponse:
        hub, transport = self._services.hub, self._request.transport
        hub.add(self, self._services.addresses.of(self._request))
        try:
            with suppress(ConnectionError):
                await self._ws.prepare(self._request)
                if connection := self._request.get_extra_info("socket"):
                    connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, UNREAD_BYTES)
                await self._listen()
        finally:
            hub.remove(self, self._visitor.session_id if self._visitor else None)
            if transport and transport.get_write_buffer_size():
                transport.abort()  # Closing would wait for ever for the client to read.
            # aiohttp's heartbeat leaves a cycle, and collecting thousands of those would stop all pushes.
            self._request.protocol._data_received_cb = None
        return self._ws if self._ws.prepared else web.Response(status=400)  # The client left first.

    async def close(self, code: int, refusal: Refusal | None = None) -> None:
        with suppress(OSError):
            async with asyncio.timeout(2):
                if self._ws.prepared:
                    await self._ws.close(
                        code=code, message=str(refusal or "").encode("ascii", "replace")[:123]
                    )

    def offer(self, ranked: RankedList) -> None:
        """Send the list unless a newer one went before. A client that is behind gets only the newest."""
        if ranked.revision < self._revision or (ranked.revision == self._revision and not self._resend):
            return
        self._revision, self._resend = ranked.revision, False
        if self._outbox is None:
            self._outbox = deque()
            self._sender = asyncio.create_task(self._send_lists(self._outbox))
        elif self._request.protocol.writing_paused:
            self._outbox.clear()
        self._outbox.append(ranked)

    async def _send_lists(self, outbox: deque[RankedList]) -> None:
        try:
            with suppress(ConnectionError):
                while outbox:
                    ranked = outbox.popleft()
                    await self._send(self._services.present(ranked, self._hello))
                    self._services.traffic.sent(ranked, pushed=ranked.arrived >= self._listening_since)
        finally:
            self._outbox = self._sender = None

    async def _listen(self) -> None:
        try:
            async with asyncio.timeout(HELLO_SECONDS) as deadline:
                async for message in self._ws:
                    if message.type is WSMsgType.ERROR:
                        return
                    if self._visitor and not _is_hello(message.data):
                        await self._take_events(message.data, self._visitor)
                        continue
                    visitor = await self._greet(message.data)
                    deadline.reschedule(asyncio.get_running_loop().time() + visitor.expires - time())
        except TimeoutError:
            await self.close(
                4401, Refusal(401, "The token has expired." if self._visitor else "No token came.")
            )
        except Refusal as refusal:
            await self.close(4000 + refusal.status, refusal)

    async def _greet(self, message: bytes) -> Visitor:
        try:
            hello = json.decode(message, type=Hello)
        except (ValueError, RecursionError) as error:
            if _is_hello(message):
                raise Refusal(400, str(error)) from None
            raise Refusal(401, 'The first message must be {"token": "..."}.') from None
        visitor = self._services.tokens.visitor(hello.token)
        if self._visitor:
            if visitor.session_id != self._visitor.session_id:
                raise Refusal(403, "This token is for another session.")
            self._services.rate.admit(visitor.session_id)
        self._services.hub.join(self, visitor.session_id)
        # Welcome lists all have one revision, so another user's would pass for a repeat.
        new_user = self._visitor and self._visitor.user_id != visitor.user_id
        if _options(hello) != _options(self._hello) or (new_user and self._revision == WELCOME_REVISION):
            self._resend, self._listening_since = True, now_ms()
        self._visitor, self._hello = visitor, hello
        if hello.acks:
            await self._send({"ready": True})
        if visitor.user_id and self._revision <= WELCOME_REVISION:
            await self._welcome(visitor.session_id, visitor.user_id)
        return visitor

    async def _welcome(self, session_id: str, user_id: str) -> None:
        """In an outage or a flood of sockets there is no welcome, but the socket goes on."""
        with suppress(Refusal, *OUTAGES):
            self._services.rate.admit(session_id)
            if ranked := await self._services.welcome.list_for(session_id, user_id, self._hello):
                self.offer(ranked)

    async def _take_events(self, message: bytes, visitor: Visitor) -> None:
        self._frames += 1
        ack = self._frames if self._hello.acks else None
        try:
            receipt = await self._services.intake.accept(message, visitor)
        except Refusal as refusal:
            await self._send(refusal.problem(ack))
            if refusal.status == 429:
                await asyncio.sleep(0.1)  # A flood then waits in the sender's own buffers.
        except OUTAGES:
            await self._send(Refusal.unavailable().problem(ack))
        else:
            if ack:
                receipt.ack = ack
                await self._send(receipt)
            elif receipt.rejected:
                await self._send(Refusal.of(receipt.rejected).problem())

    async def _send(self, message: object) -> None:
        await self._ws.send_frame(json.encode(message), WSMsgType.TEXT)


def _is_hello(message: bytes) -> bool:
    if b'"token"' not in message:
        return False
    try:
        json.decode(message, type=_HasToken)
    except (ValueError, RecursionError):
        return False
    return True


def _options(hello: Hello) -> list[object]:
    return [getattr(hello, name) for name in ListOptions.__struct_fields__]
