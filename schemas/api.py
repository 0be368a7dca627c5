"""The gateway's requests and answers, other than events, products and lists."""

from msgspec import Struct

from schemas.codec import Rejection
from schemas.delivery import ListOptions
from schemas.events import EventType, Id
from schemas.explanations import Candidate
from schemas.lists import Recommendations


class SessionRequest(Struct, forbid_unknown_fields=True):
    """With the API key, a session may be named, and tied to a user."""

    session_id: Id | None = None
    user_id: Id | None = None


class SessionToken(Struct):
    """A token that is good for `expires_in` seconds. `now` is the gateway's clock, in epoch milliseconds."""

    session_id: str
    token: str
    expires_in: int
    now: int


class Hello(ListOptions, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A socket's first message. Sent again, it renews the token and replaces the options."""

    token: str
    acks: bool = False


class Receipt(Struct, omit_defaults=True):
    """How many entries Kafka has stored, and what was wrong with the others."""

    accepted: int
    rejected: list[Rejection]
    ack: int | None = None


class Problem(Struct, omit_defaults=True):
    """Why a request was refused. After 429 and 503, send it again later."""

    error: str
    status: int
    ack: int | None = None


class Totals(Struct):
    events: float
    lists: float
    fallbacks: float
    rejected: float


class Moment(Totals):
    """Counts a second. Latencies, from an event's arrival to its list's push, are in milliseconds."""

    time: int
    model: str | None
    lag: int
    sockets: int
    p50: float | None
    p99: float | None


class Statistics(Struct):
    """The stack's last five minutes, and the sessions that were sent a list most recently."""

    model: str | None
    products: int
    sockets: int
    lag: int
    totals: Totals
    history: list[Moment]
    sessions: list[str]


class SessionStep(Struct):
    timestamp: int
    type: EventType
    value: str


class SessionView(Struct):
    """How a session's list came about. `funnel` says how many products each step left, in order."""

    session_id: str
    steps: list[SessionStep]
    candidates: list[Candidate]
    funnel: dict[str, int]
    titles: dict[str, str]
    list: Recommendations
