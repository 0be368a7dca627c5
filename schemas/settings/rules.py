from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class RuleSettings:
    """What a shop wants in and out of its lists."""
