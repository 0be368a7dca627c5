"""The demo shop's own server. It holds the key, ties sessions to users and reports purchases."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from socket import socket
from typing import Annotated, Any

import aiohttp
import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from firstview.demo.gateway import Gateway
from schemas.products import Product
from workers.gateway.web import FOLDER, file_handler

STOREFRONT = Path(__file__).parent / "storefront"
PAGES = ("/", "/c/{category:.*}", "/p/{sku:.*}", "/search", "/checkout")
COOKIE = "demo_shopper"


class Visit(msgspec.Struct):
    token: Annotated[str, msgspec.Meta(pattern=r"\A[\w.-]+\Z")] | None = None
    """The browser's token, if the visitor consented."""


class Order(Visit):
    lines: dict[str, Annotated[int, msgspec.Meta(ge=1, le=99)]] = {}


@dataclass
class Backend:
    gateway: Gateway
    products: dict[str, Product]
    shopper: str
    """The one user that a visitor can sign in as."""

    @asynccontextmanager
    async def serving(self, listener: socket) -> AsyncIterator[None]:
        runner = web.AppRunner(self._application(), access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield
        finally:
            await runner.cleanup()

    def _application(self) -> web.Application:
        app = web.Application(middlewares=[_explain_errors])
        origins = f"{self.gateway.url} {self.gateway.url.replace('http', 'ws', 1)}"
        for page in PAGES:
            app.router.add_get(page, file_handler(STOREFRONT / "index.html", origins))
        for path in (*STOREFRONT.iterdir(), FOLDER / "console/dom.js"):
            if path.suffix in (".css", ".js", ".svg"):
                app.router.add_get(f"/{path.name}", file_handler(path))
        app.router.add_get("/api/shop", self._describe)
        app.router.add_post("/api/session", self._grant)
        app.router.add_post("/api/login", self._login)
        app.router.add_post("/api/logout", self._logout)
        app.router.add_post("/api/orders", self._order)
        return app

    async def _describe(self, request: web.Request) -> web.Response:
        products = list(self.products.values())
        return _json({"gateway": self.gateway.url, "products": products, "user": self._user(request)})

    async def _grant(self, request: web.Request) -> web.Response:
        """Continues the browser's session, or starts one, as whoever is signed in."""
        visit = msgspec.json.decode(await request.read(), type=Visit)
        session_id = visit.token and await self.gateway.session_of(visit.token)
        return _json(await self.gateway.grant(self._user(request), session_id))

    async def _login(self, request: web.Request) -> web.Response:
        # A real shop checks a password here.
        response = _json({"user": self.shopper})
        response.set_cookie(COOKIE, self.shopper, httponly=True, samesite="Strict")
        return response

    async def _logout(self, request: web.Request) -> web.Response:
        response = _json({"user": None})
        response.del_cookie(COOKIE)
        return response

    async def _order(self, request: web.Request) -> web.Response:
        order = msgspec.json.decode(await request.read(), type=Order)
        if not order.lines or not order.lines.keys() <= self.products.keys():
            return _json({"error": "An order needs at least one line, and only this shop's products."}, 400)
        lines = [(self.products[sku], quantity) for sku, quantity in order.lines.items()]
        if order.token:
            session_id = await self.gateway.session_of(order.token)
            await self.gateway.report_order(session_id, self._user(request), lines)
        return _json({"total": sum((product.price or 0) * quantity for product, quantity in lines)})

    def _user(self, request: web.Request) -> str | None:
        return self.shopper if request.cookies.get(COOKIE) == self.shopper else None


@web.middleware
async def _explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    # Another site's page cannot send this content type without asking first.
    if request.method == "POST" and request.content_type != "application/json":
        return _json({"error": "Send application/json."}, 415)
    try:
        return await handler(request)
    except msgspec.DecodeError as error:
        return _json({"error": str(error)}, 400)
    except aiohttp.ClientResponseError as error:
        return _json({"error": "The gateway refused. Try again."}, error.status)
    except (aiohttp.ClientError, TimeoutError):
        return _json({"error": "The gateway is not answering. Try again."}, 503)


def _json(body: Any, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(body), status=status, content_type="application/json")
