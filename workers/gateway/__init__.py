"""The gateway: events in over HTTP and WebSockets, lists out."""

from workers.gateway.app import run

__all__ = ["run"]
