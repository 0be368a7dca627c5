from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class TrainerSettings:
    """How the model learns while it serves."""

    data: str | None = None
