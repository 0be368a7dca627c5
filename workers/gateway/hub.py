"""Knows each session's open sockets, and hands them its lists."""

from collections import Counter
from typing import Protocol

from schemas.delivery import RankedList
from streams.clients import AnyRedis
from streams.lists import Lists
from streams.subscription import Subscription
from workers.gateway.limits import MAX_SOCKETS_A_SESSION, MAX_SOCKETS_AN_ADDRESS, Address
from workers.gateway.refusal import Refusal


class Listener(Protocol):
    def offer(self, ranked: RankedList) -> None: ...

    async def close(self, code: int) -> None: ...


class Hub:
    def __init__(self, redis: AnyRedis, lists: Lists, max_sockets: int) -> None:
        self.subscription = Subscription(redis, lists, self._hand_out)
        self.sockets: dict[Listener, Address] = {}
        """All that are open, authenticated or not."""
        self._max_sockets = max_sockets
        self._by_address: Counter[Address] = Counter()
        self._by_session: dict[str, list[Listener]] = {}

    def add(self, socket: Listener, address: Address) -> None:
        if len(self.sockets) >= self._max_sockets:
            raise Refusal(503, "This gateway has no room for another socket.")
        # A private address is likely a proxy with the whole shop behind it.
        if self._by_address[address] >= MAX_SOCKETS_AN_ADDRESS and address.is_global:
            raise Refusal(429, f"One address may have {MAX_SOCKETS_AN_ADDRESS:,} sockets.")
        self.sockets[socket] = address
        self._by_address[address] += 1

    def join(self, socket: Listener, session_id: str) -> None:
        """The socket is offered the session's latest list, and then each new one."""
        joined = self._by_session.setdefault(session_id, [])
        if socket not in joined:
            if len(joined) >= MAX_SOCKETS_A_SESSION:
                raise Refusal(429, f"One session may have {MAX_SOCKETS_A_SESSION} sockets.")
            joined.append(socket)
        self.subscription.watch(session_id)

    def remove(self, socket: Listener, session_id: str | None) -> None:
        address = self.sockets.pop(socket)
        self._by_address[address] -= 1
        if not self._by_address[address]:
            del self._by_address[address]
        if session_id is not None:
            self._by_session[session_id].remove(socket)
            if not self._by_session[session_id]:
                del self._by_session[session_id]
                self.subscription.forget(session_id)

    def _hand_out(self, ranked: RankedList) -> None:
        for socket in self._by_session.get(ranked.session_id, ()):
            socket.offer(ranked)
