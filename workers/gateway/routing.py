"""Routes as data, for the server and the OpenAPI document: who may call each, and with what types."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import msgspec
from aiohttp import web

from schemas.events import Id
from workers.gateway.limits import BODY_SECONDS, MAX_VISITOR_BYTES
from workers.gateway.refusal import Refusal
from workers.gateway.services import Services
from workers.gateway.tokens import Visitor

T = TypeVar("T")
Who = Literal["anyone", "key or token", "key"]


@dataclass(slots=True)
class Call:
    services: Services
    request: web.Request
    shop: bool = False
    visitor: Visitor | None = None

    @property
    def id(self) -> str:
        """The session or user that the path names."""
        return convert(self.request.match_info["id"], Id)

    async def body(self, limit: int = MAX_VISITOR_BYTES) -> bytes:
        body = bytearray()
        size = self.request.content_length or 0
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while size <= limit and (chunk := await self.request.content.readany()):
                    body += chunk
                    size = len(body)
        except TimeoutError:
            raise Refusal(408, f"The body did not arrive within {BODY_SECONDS} seconds.") from None
        except (web.RequestPayloadError, ConnectionError):
            raise Refusal(400, "The body is cut short, or not in its stated encoding.") from None
        if size > limit:
            raise Refusal(413, f"The body may have {limit:,} bytes at most.")
        return bytes(body)

    async def json(self, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(await self.body() or b"{}", type=kind)
        except (ValueError, RecursionError) as error:
            raise Refusal(400, str(error)) from None


Handler = Callable[[Call], Awaitable[object]]


@dataclass(frozen=True)
class Route:
    """The handler returns a value of the type in `gives`, or a ready response."""

    method: str
    path: str
    who: Who
    handler: Handler
    status: int = 200
    takes: Any = None
    query: Any = None
    gives: Any = None

    def add_to(self, app: web.Application, services: Services) -> None:
        async def handle(request: web.Request) -> web.StreamResponse:
            answer = await self.handler(self._authorise(Call(services, request)))
            return answer if isinstance(answer, web.StreamResponse) else respond(answer, self.status)

        # aiohttp's own pattern refuses braces, and an id is any text.
        app.router.add_route(self.method, self.path.replace("{id}", "{id:[^/]+}"), handle)

    def _authorise(self, call: Call) -> Call:
        scheme, _, bearer = call.request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            call.shop = call.services.tokens.is_key(bearer := bearer.strip())
            if not call.shop:
                call.visitor = call.services.tokens.visitor(bearer)
        if self.who != "anyone" and not (call.shop or call.visitor):
            raise Refusal(401, f"Send the header `Authorization: Bearer ...` with the {self.who}.")
        if self.who == "key" and not call.shop:
            raise Refusal(403, "This needs the API key.")
        return call


def respond(answer: object, status: int) -> web.Response:
    if answer is None:
        return web.Response(status=status)
    headers = {"Content-Type": "application/json", "Cache-Control": "no-store"}
    return web.Response(body=msgspec.json.encode(answer), status=status, headers=headers)


def convert(value: object, kind: type[T] | Any) -> T:
    """Check text from a URL against a type."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except ValueError as error:
        raise Refusal(400, str(error)) from None
