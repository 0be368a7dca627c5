from bisect import bisect
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import msgspec
from xxhash import xxh3_64_intdigest

from schemas.errors import InputError
from schemas.settings.rules import RuleSettings


class Arm(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One way to serve lists. What it leaves out is as the shop has it."""

    weight: float = 1.0
    model: str | None = None
    """A model folder, served frozen."""
    rules: dict[str, Any] = {}
    """Rule settings that differ in this arm."""


@dataclass(frozen=True, kw_only=True)
class ExperimentSettings:
    """How sessions are split between arms."""

    experiment: str | None = None
    """The experiment's name. A new name shuffles sessions anew and starts the count again."""
    arms: dict[str, Arm] = field(default_factory=dict)
    """By name. The first is the control."""
    confidence: float = 0.95
    """How surely all of an experiment's intervals hold together."""
    smallest_lift: float = 0.01
    """A lift under this is too small to matter. 0.01 is 1%."""
    largest_lift: float = 1.0
    """A lift over this, or a fall by the same factor, is implausible. 1 is a doubling."""
    order_half_life_days: float | None = None
    """An order this old weighs half in the median order value."""
    source_trust: dict[str, float] = field(default_factory=dict)
    """An order's weight in that median, by the `source` of its events. Any other source has 0.5."""

    def check_experiment(self) -> None:
        """Refuse an experiment that could not be run or judged."""
        if (self.experiment or self.arms) and not (self.experiment and len(self.arms) > 1):
            raise InputError("An experiment needs a name in `experiment`, and at least two `arms`.")
        if not all(0 < arm.weight < float("inf") for arm in self.arms.values()):
            raise InputError("The `weight` of each arm must be a number above 0.")
        if not 0.5 <= self.confidence <= 0.99:
            raise InputError("`confidence` must be from 0.5 to 0.99, such as 0.95.")
        if not 0 <= self.smallest_lift < self.largest_lift:
            raise InputError("`smallest_lift` must be at least 0, and below `largest_lift`.")
        if self.order_half_life_days is not None and not self.order_half_life_days > 0:
            raise InputError("`order_half_life_days` must be above 0.")
        if not all(0 < trust <= 1 for trust in self.source_trust.values()):
            raise InputError("Each `source_trust` must be above 0 and at most 1.")
        for label in self.labelled_arms:
            self.under(label)

    @cached_property
    def labelled_arms(self) -> dict[str, Arm]:
        """The arms by what a list calls them: `experiment/arm`, so that experiments never mix."""
        return {f"{self.experiment}/{name}": arm for name, arm in self.arms.items()}

    @cached_property
    def _split(self) -> tuple[list[str], list[float]]:
        *bounds, total = accumulate(arm.weight for arm in self.arms.values())
        return list(self.labelled_arms), [2**64 * bound / total for bound in bounds]

    def arm_of(self, session_id: str) -> str | None:
        """The label of a session's arm, the same in every process. None without an experiment."""
        if not self.arms:
            return None
        labels, bounds = self._split
        return labels[bisect(bounds, xxh3_64_intdigest(f"{self.experiment}/{session_id}".encode()))]

    def under(self, label: str | None) -> Self:
        """These settings with an arm's rules in force."""
        if label not in self.labelled_arms:
            return self
        changes = self.labelled_arms[label].rules
        if unknown := changes.keys() - {rule.name for rule in fields(RuleSettings)}:
            raise InputError(f"Arm {label} sets {', '.join(sorted(unknown))}, which is not a rule setting.")
        try:
            typed = msgspec.convert(changes, RuleSettings)
        except msgspec.ValidationError as error:
            raise InputError(f"The rules of arm {label} are wrong: {error}") from None
        typed.check_rules()
        return replace(self, **{name: getattr(typed, name) for name in changes})
