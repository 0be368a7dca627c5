"""What every request passes through: the origin check, CORS, and refusals as JSON."""

import logging

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from streams.clients import OUTAGES
from workers.gateway.refusal import Refusal
from workers.gateway.routing import respond
from workers.gateway.services import Services

_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "7200",
}
_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}

log = logging.getLogger(__name__)


def guard(services: Services) -> Middleware:
    listed = {origin.rstrip("/").lower() for origin in services.settings.origins}

    def refuse(refusal: Refusal) -> web.Response:
        services.traffic.refusals.labels(refusal.status).inc()
        response = respond(refusal.problem(), refusal.status)
        response.headers.update(_ADVICE.get(refusal.status, {}))
        return response

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Only browsers send an origin, and only they can be made to call us by another site.
        origin = request.headers.get("Origin")
        if origin and not (origin in listed or "*" in listed or origin.partition("://")[2] == request.host):
            return refuse(Refusal(403, "This page's origin is not in the setting `origins`."))
        try:
            if origin and request.method == "OPTIONS":
                response: web.StreamResponse = web.Response(status=204, headers=_PREFLIGHT)
            else:
                response = await handler(request)
        except Refusal as refusal:
            response = refuse(refusal)
        except web.HTTPClientError as error:
            response = refuse(Refusal(error.status, error.text or error.reason))
        except OUTAGES as error:
            log.debug("Answered 503: %r", error)
            response = refuse(Refusal.unavailable())
        response.headers["Vary"] = "Origin"
        if origin and origin.isascii():
            response.headers["Access-Control-Allow-Origin"] = origin
        return response

    return middleware
