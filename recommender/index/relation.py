from typing import Literal

from msgspec import Struct
from xxhash import xxh3_128_hexdigest

from schemas.events import CART, PURCHASE, VIEW

ANY = (VIEW, CART, PURCHASE)


def user_key(user_id: str) -> str:
    """A model holds no user's id."""
    return xxh3_128_hexdigest(user_id.encode())


class Relation(Struct, frozen=True):
    """Which pairs of events in a session make an edge of a graph, and what the edge weighs.

    A session gives an edge its largest weight. Events of one block make no edge: their order is unknown.
    """

    name: str
    key: Literal["product", "category", "url", "user"] = "product"
    """What an edge starts from. A user's edges need no pair: they go to all targets in their sessions."""
    origins: tuple[int, ...] = ANY
    targets: tuple[int, ...] = ANY
    ahead: int = 10
    """How many product blocks after the origin a target may lie."""
    behind: int = 0
    max_gap: float = 86_400.0
    gap_scale: float = 0.0
    """A pair weighs exp(-gap / gap_scale), both in seconds, unless this is 0."""
    block_power: float = 0.0
    """A pair that is n blocks apart weighs 1 / n ** block_power."""
    damping: float = 0.0
    """A session of n products weighs 1 / n ** damping."""
    half_life: float = 0.0
    """In days; 0 is for ever."""
    support: int = 0
    """How many sessions an edge needs, among those learnt at once."""
    width: int = 100
