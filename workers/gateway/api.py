"""The routes for a shop and its visitors. Each docstring is the route's text in the OpenAPI document."""

import asyncio

from aiohttp import web
from msgspec import UNSET

from schemas.api import Receipt, SessionRequest, SessionToken
from schemas.codec import MAX_MESSAGE_BYTES
from schemas.delivery import ListOptions
from schemas.errors import InputError
from schemas.events import Event
from schemas.histories import Pins
from schemas.lists import Recommendations
from schemas.products import ProductChange, decode_changes
from streams.capacity import Supply
from streams.catalog import send_changes
from streams.clients import TIMEOUT_SECONDS
from streams.eraser import Eraser
from streams.erasures import Kind
from workers.gateway.limits import MAX_PRODUCTS_BYTES, MAX_VISITOR_BYTES
from workers.gateway.refusal import Refusal
from workers.gateway.routing import Call, Route, convert
from workers.gateway.sockets import Socket


async def create_session(call: Call) -> SessionToken:
    """Start a session, or renew the token that is sent. The key may name the session and its user."""
    services, visitor = call.services, call.visitor
    address = None if call.shop or visitor else services.addresses.of(call.request)
    if visitor:
        services.rate.admit(visitor.session_id)
    elif address:
        services.session_rate.admit(address)
    wanted = await call.json(SessionRequest)
    if not call.shop and (wanted.session_id or wanted.user_id):
        raise Refusal(403, "Naming a session or a user needs the API key.")
    if visitor:
        return services.tokens.issue(visitor.session_id, visitor.user_id, visitor.since)
    session_id = wanted.session_id or services.tokens.new_session_id(str(address) if address else None)
    return services.tokens.issue(session_id, wanted.user_id)


async def send_events(call: Call) -> Receipt:
    """Store one event, or an array of whole blocks. A token may send its own session's, except purchases."""
    body = await call.body(MAX_MESSAGE_BYTES if call.shop else MAX_VISITOR_BYTES)
    return await call.services.intake.accept(body, call.visitor)


async def open_socket(call: Call) -> web.StreamResponse:
    """Open a WebSocket. Send a Hello, then events; receive the latest list, then each newer one."""
    return await Socket(call.services, call.request).serve()


async def read_list(call: Call) -> Recommendations:
    """The session's latest list, as the catalog and the rules stand now."""
    services, session_id, query = call.services, call.id, call.request.query
    if call.visitor:
        if call.visitor.session_id != session_id:
            raise Refusal(403, "This token is for another session.")
        services.rate.admit(session_id)
    excluded = [sku for sku in query.getall("exclude", ()) if sku]
    options: ListOptions = convert({**query, "exclude": excluded}, ListOptions)
    ranked = await services.latest(session_id, call.visitor.user_id if call.visitor else None, options)
    services.traffic.sent(ranked, pushed=False)
    return services.present(ranked, options)


async def upsert_products(call: Call) -> Receipt:
    """Add or change one product, or an array of them. Fields that are left out keep their values."""
    changes, rejections = decode_changes(await call.body(MAX_PRODUCTS_BYTES))
    if rejections and not changes:
        raise Refusal.of(rejections)
    try:
        groups = {change.sku: change.group_id for change in changes if change.group_id is not UNSET}
        call.services.live.catalog.check_groups(groups)
    except InputError as error:
        raise Refusal(400, str(error)) from error
    await send_changes(call.services.producer, call.services.names, changes)
    return Receipt(len(changes), rejections)


async def read_pins(call: Call) -> Pins:
    """The products that lead a user's welcome list."""
    return Pins(call.services.welcome.pins.of(call.id))


async def replace_pins(call: Call) -> None:
    """Set the products that lead a user's welcome list. An empty array removes them."""
    pins = await call.json(Pins)
    await call.services.welcome.pins.replace(call.services.producer, call.id, pins.skus)


async def erase_session(call: Call) -> None:
    """Erase a session, and free what was reserved for it."""
    await _erase(call, "session")
    await Supply(call.services.redis, call.services.settings).release(call.id)


async def erase_user(call: Call) -> None:
    """Erase a user, and every session that names them."""
    await _erase(call, "user")


async def _erase(call: Call, kind: Kind) -> None:
    async with asyncio.timeout(2 * TIMEOUT_SECONDS):
        await Eraser(call.services.producer, call.services.redis, call.services.names).erase(kind, call.id)
    call.services.traffic.sessions.clear()  # The console's list may name an erased session.


ROUTES = [
    Route("POST", "/v1/sessions", "anyone", create_session, takes=SessionRequest, gives=SessionToken),
    Route("POST", "/v1/events", "key or token", send_events, 202, takes=Event | list[Event], gives=Receipt),
    Route("GET", "/v1/ws", "anyone", open_socket, 101),
    Route(
        "GET",
        "/v1/sessions/{id}/recommendations",
        "key or token",
        read_list,
        query=ListOptions,
        gives=Recommendations,
    ),
    Route(
        "POST",
        "/v1/products",
        "key",
        upsert_products,
        202,
        takes=ProductChange | list[ProductChange],
        gives=Receipt,
    ),
    Route("GET", "/v1/users/{id}/pins", "key", read_pins, gives=Pins),
    Route("PUT", "/v1/users/{id}/pins", "key", replace_pins, 204, takes=Pins),
    Route("DELETE", "/v1/sessions/{id}", "key", erase_session, 204),
    Route("DELETE", "/v1/users/{id}", "key", erase_user, 204),
]
