from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class PipelineSettings:
    """Where Kafka and Redis are, and how events become lists."""

    kafka: str | None = None
    redis: str | None = None
    prefix: str = "firstview"
    model: str | None = None
