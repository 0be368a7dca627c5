"""How much one caller may ask for, and who counts as one caller."""

import logging
from collections.abc import Sequence
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from time import monotonic

from aiohttp import web

from workers.gateway.refusal import Refusal

MAX_PRODUCTS_BYTES = 16 << 20
MAX_VISITOR_BYTES = 256 << 10
"""For a body sent without the key, and for a socket's message."""
MAX_VISITOR_EVENTS = 500
MAX_SOCKETS_A_SESSION = 32
MAX_SOCKETS_AN_ADDRESS = 1000
BURST_SECONDS = 10
HELLO_SECONDS = 5
BODY_SECONDS = 30

Address = IPv4Address | IPv6Address
log = logging.getLogger(__name__)


class Rate:
    """Allows each caller `per_second` on average, and `BURST_SECONDS`' worth at once."""

    def __init__(self, per_second: float, what: str) -> None:
        self._per_second, self._what = per_second, what
        self._paid_until: dict[object, float] = {}
        self._swept = monotonic()

    def admit(self, caller: object) -> None:
        """Charge for one, or refuse a caller who has used up the burst."""
        now = monotonic()
        if now - self._swept > BURST_SECONDS:
            self._paid_until = {key: until for key, until in self._paid_until.items() if until > now}
            self._swept = now
        if self._paid_until.get(caller, now) >= now + BURST_SECONDS:
            raise Refusal(429, f"Too many {self._what}: the limit is {self._per_second:g} a second.")
        self.charge(caller, 1)

    def charge(self, caller: object, amount: int) -> None:
        self._paid_until[caller] = (
            max(monotonic(), self._paid_until.get(caller, 0)) + amount / self._per_second
        )


class Addresses:
    """Finds the visitor's address. Anyone can write X-Forwarded-For, so only named proxies are believed."""

    def __init__(self, trusted_proxies: Sequence[str]) -> None:
        self._proxies = [ip_network(proxy) for proxy in trusted_proxies]

    def of(self, request: web.Request) -> Address:
        address = _parse(request.remote or "::")
        hops = [hop for header in request.headers.getall("X-Forwarded-For", ()) for hop in header.split(",")]
        if hops and not self._proxies:
            _suggest_trusted_proxies()
        while hops and any(address in proxy for proxy in self._proxies):
            try:
                address = _parse(hops.pop().strip())
            except ValueError:
                break
        # One IPv6 subscriber has a whole /64.
        return (
            IPv6Address(int(address) >> 64 << 64) if address.version == 6 and address.is_global else address
        )


def _parse(text: str) -> Address:
    address = ip_address(text)
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


@cache
def _suggest_trusted_proxies() -> None:
    log.warning(
        "A request came through a proxy. Name it in trusted_proxies, or its visitors share one limit."
    )
