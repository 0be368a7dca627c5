from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class LogSettings:
    """What workers say while they run."""

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least serious messages to write to standard error."""
