from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ExperimentSettings:
    """How sessions are split between arms."""
