"""Session ids that show when many anonymous sessions come from one place, without saying where."""

import hmac
import secrets
from ipaddress import ip_network

NETWORK = r"^(net-[0-9a-f]{8})-"
"""Finds the mark in a session id. Sessions that share one are learnt as one visitor's."""
MARK_SECONDS = 7 * 86_400
"""An address gets a new mark this often, so marks cannot follow anyone for long."""


def new_session_id(secret: str, address: str | None, now: float) -> str:
    """A random id. A private address gets no mark: it is a proxy, with every visitor behind it."""
    random = secrets.token_hex(16)
    try:
        network = ip_network(address or "", strict=False)
    except ValueError:
        return random
    if not network.network_address.is_global:
        return random
    if network.prefixlen > 64:  # One subscriber has a whole IPv6 /64.
        network = network.supernet(new_prefix=64)
    mark = hmac.digest(secret.encode(), f"network/{now // MARK_SECONDS:.0f}/{network}".encode(), "sha256")
    return f"net-{mark[:4].hex()}-{random}"
