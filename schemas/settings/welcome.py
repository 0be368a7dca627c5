from dataclasses import dataclass
from typing import Annotated
from zoneinfo import ZoneInfo

from msgspec import Meta

from schemas.errors import InputError


@dataclass(frozen=True, kw_only=True)
class WelcomeSettings:
    """What returning shoppers see before their first click."""

    welcome_threshold: Annotated[float, Meta(ge=0, le=1)] = 0.15
    """A product is in a welcome list if its probability is above this. With 1, only a user's pins are."""
    time_zone: str = "UTC"
    """The shop's time zone, for days and hours. A classifier keeps the one that it was trained in."""

    def check_welcome(self) -> None:
        try:
            ZoneInfo(self.time_zone)
        except (KeyError, ValueError, OSError):
            raise InputError(f"{self.time_zone!r} is no time zone. Name one like Europe/Berlin.") from None
