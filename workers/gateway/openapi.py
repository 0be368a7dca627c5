"""The OpenAPI document and the events' JSON Schema, generated from the routes and the types."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from msgspec import json

from schemas.api import Hello, Problem
from schemas.events import Event, Id
from workers.gateway.routing import Call, Route

Json = dict[str, Any]

_SECURITY: dict[str, list[Json]] = {
    "anyone": [{}, {"key": []}, {"token": []}],
    "key or token": [{"key": []}, {"token": []}],
    "key": [{"key": []}],
}


def documented(routes: Sequence[Route]) -> list[Route]:
    """The routes, and two more that describe them."""

    async def openapi(_: Call) -> Json:
        """This document."""
        return document()

    async def event_schema(_: Call) -> Json:
        """The JSON Schema of a message of events, as Kafka takes it."""
        return {"$schema": "https://json-schema.org/draft/2020-12/schema", **json.schema(Event | list[Event])}

    every = [
        *routes,
        Route("GET", "/openapi.json", "anyone", openapi, gives=Json),
        Route("GET", "/v1/event.schema.json", "anyone", event_schema, gives=Json),
    ]
    document = cache(lambda: _document(every))
    return every


def _document(routes: Sequence[Route]) -> Json:
    types = [Problem, Hello, Id, *(kind for r in routes for kind in (r.takes, r.query, r.gives) if kind)]
    found, components = json.schema_components(types, ref_template="#/components/schemas/{name}")
    schemas = dict(zip(types, found, strict=True))
    components["Event"]["required"] = ["type"]
    components["Event"]["description"] += " The gateway supplies it, and a token's `session_id`, if absent."

    def content(kind: object) -> Json:
        return {"content": {"application/json": {"schema": schemas[kind]}}} if kind else {}

    paths: Json = {}
    for route in routes:
        fields = components[route.query.__name__]["properties"] if route.query else {}
        parameters = [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]
        if "{id}" in route.path:
            parameters.append({"name": "id", "in": "path", "required": True, "schema": schemas[Id]})
        paths.setdefault(route.path, {})[route.method.lower()] = {
            "operationId": route.handler.__name__,
            "summary": route.handler.__doc__,
            "security": _SECURITY[route.who],
            "parameters": parameters,
            **({"requestBody": content(route.takes)} if route.takes else {}),
            "responses": {
                str(route.status): {"description": "Done.", **content(route.gives)},
                "default": {"description": "Refused.", **content(Problem)},
            },
        }
    bearer = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "firstview", "version": version("firstview")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"key": bearer, "token": bearer | {"bearerFormat": "JWT"}},
        },
    }
