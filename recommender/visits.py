"""A batch of sessions as arrays: where SKU text becomes a model's ids."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct

from recommender.index.index import Index
from recommender.index.relation import user_key
from recommender.kernels import Array, kernel
from recommender.scored import Scored, nothing, pack, pack_all, sort_best
from schemas.events import CART, PURCHASE, REMOVE, SEARCH, VIEW
from schemas.lists import NO_ANCHOR
from schemas.sessions import Search, Session

SEARCH_LIFE_MS = 600_000
NAN = float("nan")

SEEN = np.dtype(
    [
        ("product", "<i4"),
        ("bought", "<i4"),
        ("views", "<f4"),
        ("view_age", "<f4"),
        ("cart", "<f4"),  # 1 added, -1 removed, 0 neither, NaN both in one block
        ("cart_age", "<f4"),
    ]
)
SESSION_FEATURES = (
    "events",
    "duration",
    "searched",
    "search_age",
    "products",
    "adds",
    "last_gap",
    "last_type",
)


class Attention(Struct, frozen=True):
    """How much each of a session's latest events says about its interest."""

    kinds: tuple[int, ...] = (VIEW, CART, PURCHASE)
    events: int = 20
    age_scale: float = 3600.0
    """An event weighs exp(-age / age_scale), in seconds."""
    decay: float = 0.7
    """Each later block multiplies that by this."""


class Visits:
    """Each session's products are numbered latest first. That position is their anchor."""

    def __init__(self, index: Index, sessions: Sequence[Session], attention: Attention) -> None:
        self.index, self.sessions = index, sessions
        self.proposed: dict[str, Scored] = {}
        """What the sources so far have found, by name."""
        self.names: list[list[str]] = []
        self.first_views = np.array(
            [session.first_view == session.timestamp for session in sessions], np.bool_
        )
        self.searches = [_search(session) for session in sessions]
        steps, products, bounds, facts = self._number()
        self.offsets = np.array(bounds[1::2], np.int64)
        self.seen = np.zeros(len(products), SEEN)
        self.seen["product"] = products
        self.facts = np.array(facts, np.float32).reshape(len(sessions), len(SESSION_FEATURES))
        interest, latest = _read(
            np.array(steps, np.int64).reshape(-1, 3),
            np.array(bounds[::2], np.int64),
            self.offsets,
            self.seen,
            self.facts,
            sum(1 << kind for kind in attention.kinds),
            (attention.events, attention.age_scale, attention.decay),
        )
        self.interest = Scored(*interest)
        """The session's products, with weights that sum to 1, heaviest first."""
        self.latest = Scored(*latest)
        """Those of the latest block among them, with equal weights."""

    def __len__(self) -> int:
        return len(self.sessions)

    @cached_property
    def query_vectors(self) -> Array:
        """Zero where there is no usable one."""
        return self.index.shelf.spaces["description"].units(
            [search and search[1] for search in self.searches]
        )

    @cached_property
    def users(self) -> Scored:
        if not any(session.user_id for session in self.sessions):
            return nothing(len(self))
        known = self.index.users.ids
        ids = np.array(
            [known.get(user_key(each.user_id), 0) if each.user_id else 0 for each in self.sessions]
        )
        return Scored(np.arange(len(ids) + 1), pack_all(np.ones(len(ids)), ids, NO_ANCHOR))

    def _number(self) -> tuple[list[int], list[int], list[int], list[float]]:
        ids, names = self.index.products.ids, self.index.products.names
        steps: list[int] = []
        products: list[int] = []
        bounds = [0, 0]
        facts: list[float] = []
        for session, search in zip(self.sessions, self.searches, strict=True):
            window, now = session.steps, session.timestamp
            if session.purchases and session.purchases[0] < window[0]:
                window = [step for step in session.purchases if step < window[0]] + window
            positions: dict[str, int] = {}
            for time, kind, sku in reversed(window):
                position = -1
                if kind != SEARCH:
                    id = ids.get(sku)
                    name = names[id] if id else sku
                    position = positions.get(name, -1)
                    if position < 0:
                        position = positions[name] = len(positions)
                        products.append(id or position)
                steps += (now - time, kind, position)
            self.names.append(list(positions))
            bounds += (len(steps) // 3, len(products))
            events = len(session.steps) + len(session.pages)
            duration = (now - (session.first_event or 0)) / 1000
            searched = (session.search is not None, (now - search[0]) / 1000 if search else NAN)
            facts += (events, duration, *searched, len(positions), 0, NAN, window[-1][1])
        return steps, products, bounds, facts


def _search(session: Session) -> Search | None:
    """Only the latest search counts, and only for a while."""
    search = session.search
    return search if search and session.timestamp - search[0] <= SEARCH_LIFE_MS else None


@kernel
def _read(
    steps: Array,
    bounds: Array,
    offsets: Array,
    all_seen: Array,
    facts: Array,
    kinds: int,
    attention: tuple[int, float, float],
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """Walk each session from its latest step back, filling in `all_seen` and `facts`."""
    events, age_scale, decay = attention
    interest = (np.zeros(len(bounds), np.int64), np.empty(len(all_seen), np.int64))
    latest = (np.zeros(len(bounds), np.int64), np.empty(len(all_seen), np.int64))
    for session in range(len(bounds) - 1):
        seen = all_seen[offsets[session] : offsets[session + 1]]
        weights, is_latest = np.zeros(len(seen)), np.zeros(len(seen))
        for product in seen:
            product["view_age"] = product["cart_age"] = np.nan
        heeded, newest, previous, weight = 0, 0, 0, 1.0
        for at in range(bounds[session], bounds[session + 1]):
            age, kind, position = steps[at, 0], steps[at, 1], steps[at, 2]
            seconds = np.float32(age / 1000)
            if age and np.isnan(facts[session, 6]):
                facts[session, 6] = seconds
            if position < 0:
                continue
            product = seen[position]
            facts[session, 5] += kind == CART
            if kind == VIEW:
                product["views"] += 1
                if product["views"] == 1:
                    product["view_age"] = seconds
            elif kind == PURCHASE:
                product["bought"] = 1
            else:
                state = -1 if kind == REMOVE else 1
                if np.isnan(product["cart_age"]):
                    product["cart"], product["cart_age"] = state, seconds
                elif product["cart_age"] == seconds and product["cart"] != state:
                    product["cart"] = np.nan
            if kinds >> kind & 1 and heeded < events:
                if not heeded:
                    newest = previous = age
                if age > previous:
                    weight *= decay * np.exp((previous - age) / 1000 / age_scale)
                weights[position] += max(weight, 1e-6)
                is_latest[position] = max(is_latest[position], age == newest)
                heeded, previous = heeded + 1, age
        _append(interest, session, seen, weights)
        _append(latest, session, seen, is_latest)
    return interest, latest


@kernel
def _append(scored: tuple[Array, Array], session: int, seen: Array, weights: Array) -> None:
    offsets, items = scored
    end, total = offsets[session], weights.sum()
    for position, weight in enumerate(weights):
        if weight > 0:
            items[end] = pack(weight / total, seen[position]["product"], position)
            end += 1
    offsets[session + 1] = end
    sort_best(items[offsets[session] : end], end - offsets[session])
