"""The browser client and the operator's console. The files hold no data, so they need no key."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from aiohttp import web

FOLDER = Path(__file__).parent

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".ts": "application/typescript",
    ".svg": "image/svg+xml",
}


def add_routes(app: web.Application) -> None:
    for name in ("client.js", "client.d.ts"):
        app.router.add_get(f"/v1/{name}", file_handler(FOLDER / name))
    app.router.add_get("/console", file_handler(FOLDER / "console/index.html"))
    for path in (FOLDER / "console").iterdir():
        if path.suffix in (".css", ".js"):
            app.router.add_get(f"/console/{path.name}", file_handler(path))


def file_handler(path: Path, origins: str = "") -> Callable[[web.Request], Awaitable[web.FileResponse]]:
    """Serves one file. As a page, it may load from its own origin and `origins`, and runs no inline code."""
    headers = {
        "Content-Type": f"{_TYPES[path.suffix]}; charset=utf-8",
        "Cache-Control": "no-cache",
        "Content-Security-Policy": (
            f"default-src 'self' {origins}; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
        ),
        "X-Content-Type-Options": "nosniff",
    }

    async def handle(request: web.Request) -> web.FileResponse:
        return web.FileResponse(path, headers=headers)

    return handle
