"""Visitors on WebSockets, cheap enough to share two cores with the stack that they load.

Each does what a browser does: it asks for a session, opens a socket, sends events and reads lists.
"""

import gc
import itertools
import random
import resource
import select
import selectors
import socket
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import msgspec

from schemas.settings import Settings

Action = dict[str, str]
"""An event without its session and time."""

SHORT_SESSION = 5
PATIENCE_SECONDS = 30
_TEXT, _CLOSE, _PING, _PONG = 0x1, 0x8, 0x9, 0xA
_UPGRADE = (
    b"GET /v1/ws HTTP/1.1\r\nHost: shop\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)


class _Message(msgspec.Struct):
    timestamp: int = 0
    fallback: bool = False
    error: str | None = None


_decode = msgspec.json.Decoder(_Message).decode


@dataclass
class Outcome:
    latencies: list[float] = field(default_factory=list)
    """For each event, the seconds from when it was due until a list that reflects it came."""
    lists: int = 0
    fallbacks: int = 0
    unanswered: int = 0


class Visitor:
    def __init__(self, crowd: "Crowd", actions: Sequence[Action]) -> None:
        self.crowd = crowd
        self.actions = deque(actions)
        self.ready = False
        self.waiting: deque[tuple[int, float]] = deque()
        self._timestamp = 0
        self._received = self._unsent = b""
        self._token = b""
        self.socket = socket.create_connection((crowd.settings.host, crowd.settings.port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        head = f"POST /v1/sessions HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer {crowd.settings.api_key}"
        self.socket.sendall(f"{head}\r\nContent-Length: 0\r\n\r\n".encode())
        crowd.selector.register(self.socket, selectors.EVENT_READ, self)

    def act(self, due: float, count: int = 1) -> None:
        """Send the next actions as one block."""
        self._timestamp = max(self._timestamp + 1, int(time.time() * 1000))
        block = [{**self.actions.popleft(), "timestamp": self._timestamp} for _ in range(count)]
        frame = _frame(_TEXT, msgspec.json.encode(block))
        self.waiting.append((self._timestamp, due))
        self.crowd.outcome.unanswered += 1
        if self.ready:
            self.socket.sendall(frame)
        else:
            self._unsent += frame

    def read(self) -> None:
        if not (data := self.socket.recv(65536)):
            if self.actions or self.waiting:
                raise ConnectionError("The gateway closed a socket in mid-visit")
            self.crowd.selector.unregister(self.socket)
            self.socket.close()
            return
        self._received += data
        if self.ready:
            self._read_frames()
        else:
            self._shake_hands()

    def _shake_hands(self) -> None:
        head, ended, body = self._received.partition(b"\r\n\r\n")
        if ended and head.split()[1] not in (b"200", b"101"):
            raise ConnectionError(self._received.decode())
        if ended and self._token:
            self._received, self.ready = body, True
            self.socket.sendall(_frame(_TEXT, self._token) + self._unsent)
        elif body.rstrip().endswith(b"}"):
            self._received = b""
            self._token = msgspec.json.encode({"token": msgspec.json.decode(body)["token"]})
            self.socket.sendall(_UPGRADE)

    def _read_frames(self) -> None:
        data = self._received
        while len(data) >= 2:
            start, length = (4, int.from_bytes(data[2:4])) if data[1] == 126 else (2, data[1])
            if len(data) < start + length:
                break
            kind, payload, data = data[0] & 0xF, data[start : start + length], data[start + length :]
            if kind == _TEXT:
                self._take(_decode(payload))
            elif kind == _PING:
                self.socket.sendall(_frame(_PONG, payload))
        self._received = data

    def _take(self, message: _Message) -> None:
        if message.error:
            raise ConnectionError(message.error)
        outcome, now = self.crowd.outcome, time.perf_counter()
        outcome.lists += 1
        outcome.fallbacks += message.fallback
        while self.waiting and self.waiting[0][0] <= message.timestamp:
            outcome.latencies.append(now - self.waiting.popleft()[1])
            outcome.unanswered -= 1
            if not self.waiting:
                self.crowd.answered.append(self)
                if not self.actions:
                    self.socket.sendall(_frame(_CLOSE, (1000).to_bytes(2)))


class Crowd:
    """`size` visitors at a time. One that has sent its last event makes way for a new session."""

    def __init__(self, settings: Settings, visits: Callable[[], Sequence[Action]], size: int) -> None:
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 10_000 + size) if most > 0 else 10_240, most))
        gc.freeze()  # Or collecting what earlier benchmarks left would count as latency.
        self.settings, self._visits = settings, visits
        self.selector = selectors.DefaultSelector()
        self.outcome = Outcome()
        self.answered: deque[Visitor] = deque(maxlen=size)
        self._visitors = []
        for seat in range(size):
            visit = visits()
            # The first visits differ in length, or they would all end, and be replaced, at once.
            self._visitors.append(Visitor(self, visit[: len(visit) - seat % SHORT_SESSION]))
            self._read(0)
        self._read_until(lambda: all(visitor.ready for visitor in self._visitors))

    def fill_sessions(self, events: int) -> None:
        """Give each session a past, a few at a time."""
        for visitor in self._visitors:
            visitor.act(time.perf_counter(), events)
            self._read_until(lambda: self.outcome.unanswered < 50)
        self._finish()

    def open_loop(self, rate: float, seconds: float) -> Outcome:
        """Events fall due at random, whether or not earlier ones were answered, so queueing counts."""
        gaps = random.Random(0)
        due = start = time.perf_counter()
        for seat in itertools.cycle(range(len(self._visitors))):
            due += gaps.expovariate(rate)
            if due > start + seconds:
                break
            while self._read(due - time.perf_counter()) and time.perf_counter() < due:
                pass
            visitor = self._visitors[seat]
            visitor.act(due)
            if not visitor.actions:
                self._visitors[seat] = Visitor(self, self._visits())
        return self._finish()

    def closed_loop(self, seconds: float) -> Outcome:
        """Each visitor acts again as soon as its list comes, which finds the most that the stack can do."""
        end = time.perf_counter() + seconds
        self.answered = deque(self._visitors)
        while (now := time.perf_counter()) < end:
            while self.answered:
                self.answered.popleft().act(now)
            self._read(end - now)
        return self._finish()

    def close(self) -> None:
        for key in self.selector.get_map().values():
            key.data.socket.close()
        self.selector.close()

    def _finish(self) -> Outcome:
        self._read_until(lambda: not self.outcome.unanswered)
        outcome, self.outcome = self.outcome, Outcome()
        for key in self.selector.get_map().values():
            key.data.waiting.clear()
        return outcome

    def _read_until(self, done: Callable[[], bool]) -> None:
        end = time.perf_counter() + PATIENCE_SECONDS
        while not done() and time.perf_counter() < end:
            self._read(0.1)

    def _read(self, seconds: float) -> bool:
        # The selector's own timeout rounds up to a millisecond, which would count as latency.
        if seconds > 0 and not select.select([self.selector], [], [], seconds)[0]:
            return False
        for key, _ in self.selector.select(0):
            key.data.read()
        return True


def _frame(kind: int, payload: bytes) -> bytes:
    """A client's frame. Its mask is zero, which leaves the payload as it is."""
    size = len(payload)
    length = bytes([0x80 | size]) if size < 126 else b"\xfe" + size.to_bytes(2)
    return bytes([0x80 | kind]) + length + bytes(4) + payload
