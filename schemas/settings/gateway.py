from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class GatewaySettings:
    """Who may reach the gateway, and how much they may send."""

    host: str = "127.0.0.1"
    port: int = 8000
    api_key: str | None = None
