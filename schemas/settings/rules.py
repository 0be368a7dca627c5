from dataclasses import dataclass, field

from schemas.delivery import MAX_LIMIT
from schemas.errors import InputError
from schemas.lists import LIST_LENGTH


@dataclass(frozen=True, kw_only=True)
class RuleSettings:
    """What a shop wants in and out of its lists. A SKU stands for all the variants of its product."""

    list_length: int = LIST_LENGTH
    block: tuple[str, ...] = ()
    pin: tuple[str, ...] = ()
    boost: dict[str, float] = field(default_factory=dict)
    """A factor of 2 halves a product's position in the list, and 0.5 doubles it."""
    max_per_category: int | None = None
    max_per_brand: int | None = None
    hold_seconds: float = 300.0
    """How long a product with a capacity stays reserved after the last list that offered it."""
    fairness: float = 0.0
    """The weight of the term that spreads exposure."""

    def check_rules(self) -> None:
        if not 1 <= self.list_length <= MAX_LIMIT:
            raise InputError(f"list_length must be from 1 to {MAX_LIMIT}.")
        if not all(factor > 0 for factor in self.boost.values()):
            raise InputError("A boost must be above 0. To keep a product out, name it in `block`.")
        if any(cap is not None and cap < 1 for cap in (self.max_per_category, self.max_per_brand)):
            raise InputError("max_per_category and max_per_brand must be at least 1, or unset.")
        if not (self.hold_seconds > 0 and 0 <= self.fairness <= 1):
            raise InputError("hold_seconds must be above 0, and fairness from 0 to 1.")
