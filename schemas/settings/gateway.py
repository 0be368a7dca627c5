from dataclasses import dataclass, field
from ipaddress import ip_network
from urllib.parse import urlsplit

from schemas.errors import InputError


@dataclass(frozen=True, kw_only=True)
class GatewaySettings:
    """Who may reach the gateway, and how much they may send."""

    host: str = "127.0.0.1"
    """The address that the gateway listens on."""
    port: int = 8000
    """The port that the gateway listens on."""
    api_key: str | None = field(default=None, repr=False)
    """The shop's secret. It also signs tokens, so give every gateway the same one."""
    origins: tuple[str, ...] = ()
    """The sites whose pages may call the gateway, besides its own."""
    trusted_proxies: tuple[str, ...] = ()
    """The addresses or networks whose X-Forwarded-For header is believed."""
    token_seconds: int = 7200
    """How long a token lasts."""
    browser_purchases: bool = False
    """Whether a token may report purchases."""
    session_rate: float = 30.0
    """New sessions a second from one address, without the key."""
    event_rate: float = 50.0
    """Events and reads a second for one session, without the key."""
    max_sockets: int = 20_000
    """The most WebSockets that one gateway holds."""

    def check_gateway(self) -> None:
        for origin in self.origins:
            parts = urlsplit(origin)
            if origin != "*" and not (parts.netloc and parts.scheme and parts.path in ("", "/")):
                raise InputError(f"origins: write {origin!r} like https://shop.example, with no path.")
        for proxy in self.trusted_proxies:
            try:
                ip_network(proxy)
            except ValueError as error:
                raise InputError(f"trusted_proxies: {error}.") from None
        for name in ("token_seconds", "session_rate", "event_rate", "max_sockets"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be above 0.")
