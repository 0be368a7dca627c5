"""The routes for operators. Each docstring is the route's text in the OpenAPI document."""

import asyncio

from aiohttp import web
from msgspec import Raw
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from recommender.rules import NO_OPTIONS, delivery_funnel
from recommender.session import snapshot
from schemas.api import SessionStep, SessionView, Statistics
from schemas.events import EVENT_TYPES
from schemas.experiments import ExperimentReport
from streams.explanations import ask
from streams.store import SessionStore
from workers.gateway.refusal import Refusal
from workers.gateway.routing import Call, Route

SAVING_PAUSES = (0.03, 0.1, 0.5)
"""A list is pushed a moment before its session is saved."""


async def alive(_: Call) -> dict[str, str]:
    """200 while the process runs."""
    return {"status": "ok"}


async def ready(call: Call) -> dict[str, str]:
    """200 when an event would get a list, else 503 with the reason."""
    if problem := call.services.health.problem:
        raise Refusal(503, problem)
    if not call.services.hub.subscription.connected:
        raise Refusal(503, "The gateway is not subscribed to Redis.")
    return {"status": "ready"}


async def metrics(call: Call) -> web.Response:
    """Metrics in Prometheus's text format."""
    body = generate_latest(call.services.traffic.registry)
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


async def statistics(call: Call) -> Statistics:
    """Traffic, lag, latency and the model in use."""
    services, traffic = call.services, call.services.traffic
    return Statistics(
        model=services.health.model,
        products=len(services.live.catalog),
        sockets=len(services.hub.sockets),
        lag=services.health.lag,
        totals=traffic.totals(),
        history=list(traffic.history),
        sessions=list(reversed(traffic.sessions)),
    )


async def explain_session(call: Call) -> SessionView:
    """The session's events and list, and its candidates as the current model ranks them."""
    services, session_id = call.services, call.id
    ranked = await services.latest(session_id)
    for pause in (0, *SAVING_PAUSES):
        await asyncio.sleep(pause)
        session = await SessionStore(services.redis, services.names).session(session_id)
        if session and session.steps and session.timestamp >= ranked.timestamp:
            break
    steps, candidates, funnel = [], [], {}
    if session and session.steps:
        explanation = await ask(services.redis, services.settings.prefix, session_id, snapshot(session))
        if explanation is None:
            raise Refusal(503, "No scorer answered.")
        candidates, funnel = explanation.candidates, explanation.funnel
        steps = [
            SessionStep(timestamp, EVENT_TYPES[kind], value)
            for timestamp, kind, value in sorted(session.steps + session.pages)
        ]
    catalog, shown = services.live.catalog, services.present(ranked, NO_OPTIONS)
    funnel |= delivery_funnel(ranked, catalog, services.rules(ranked.arm)) | {"shown": len(shown.items)}
    named = [step.value for step in steps] + [each.product for each in candidates]
    named += [item.sku for item in shown.items]
    titles = {name: title for name in named if (title := catalog.describe(name).title)}
    return SessionView(session_id, steps, candidates, funnel, titles, shown)


async def experiment(call: Call) -> Raw:
    """The running experiment's latest report."""
    services = call.services
    report = services.settings.arms and await services.redis.get(services.names.key("experiment", "report"))
    if not report:
        raise Refusal(404, "No experiment has been reported on.")
    return Raw(report)


ROUTES = [
    Route("GET", "/healthz", "anyone", alive, gives=dict[str, str]),
    Route("GET", "/readyz", "anyone", ready, gives=dict[str, str]),
    Route("GET", "/metrics", "key", metrics),
    Route("GET", "/v1/stats", "key", statistics, gives=Statistics),
    Route("GET", "/v1/sessions/{id}/explanation", "key", explain_session, gives=SessionView),
    Route("GET", "/v1/experiment", "key", experiment, gives=ExperimentReport),
]
