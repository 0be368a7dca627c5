from dataclasses import dataclass, field
from functools import cached_property

from schemas.delivery import MAX_LIMIT
from schemas.errors import InputError
from schemas.lists import LIST_LENGTH


@dataclass(frozen=True, kw_only=True)
class RuleSettings:
    """What a shop wants in and out of its lists. A SKU stands for all the variants of its product."""

    list_length: int = LIST_LENGTH
    """How many products a list holds, unless the page asks for another number."""
    block: tuple[str, ...] = ()
    """Products that are never recommended."""
    pin: tuple[str, ...] = ()
    """Products that lead every list, in this order."""
    boost: dict[str, float] = field(default_factory=dict)
    """A factor for each product: 2 halves its position in the list, and 0.5 doubles it."""
    max_per_category: int | None = None
    """The most products that a list takes from one category."""
    max_per_brand: int | None = None
    """The most products that a list takes from one brand."""
    hold_seconds: float = 300.0
    """How long a list reserves its products that have a capacity. With 0, nothing is reserved."""
    fairness: float = 0.0
    """The weight of the term that spreads exposure."""

    @cached_property
    def blocked(self) -> frozenset[str]:
        return frozenset(self.block)

    def check_rules(self) -> None:
        if not 1 <= self.list_length <= MAX_LIMIT:
            raise InputError(f"list_length must be from 1 to {MAX_LIMIT}.")
        if not all(factor > 0 for factor in self.boost.values()):
            raise InputError("A boost must be above 0. To keep a product out, name it in `block`.")
        if any(cap is not None and cap < 1 for cap in (self.max_per_category, self.max_per_brand)):
            raise InputError("max_per_category and max_per_brand must be at least 1, or unset.")
        if not (0 <= self.hold_seconds <= 30 * 86400 and 0 <= self.fairness <= 1):
            raise InputError("hold_seconds must be from 0 to 30 days, and fairness from 0 to 1.")
