from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class WelcomeSettings:
    """What returning shoppers see before their first click."""
