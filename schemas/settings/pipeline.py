import re
from dataclasses import dataclass, field

from schemas.errors import InputError
from schemas.layouts import Aliases

SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_BROKER = re.compile(r"(\[[^]]+\]|[^\s:/]+)(:\d{1,5})?")
_KAFKA_NAME = re.compile(r"[A-Za-z0-9._-]{1,200}")


@dataclass(frozen=True, kw_only=True)
class PipelineSettings:
    """Where Kafka and Redis are, and how events become lists."""

    kafka: str | None = None
    """Brokers as host:port, separated by commas."""
    kafka_tls: bool = False
    """Whether to reach Kafka over TLS."""
    kafka_ca: str | None = None
    """A PEM file of authorities to trust instead of the system's. Implies TLS."""
    kafka_certificate: str | None = None
    """A PEM file with our certificate and its key, for brokers that ask for one. Implies TLS."""
    kafka_sasl: str = "PLAIN"
    """The SASL mechanism: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512."""
    kafka_username: str | None = None
    """The SASL user. Without one, SASL is off."""
    kafka_password: str | None = field(default=None, repr=False)
    """The SASL password."""
    redis: str | None = field(default=None, repr=False)
    """A redis:// or rediss:// URL, which may hold a password."""
    redis_cluster: bool = False
    """Whether that URL names a node of a Redis Cluster."""

    prefix: str = "firstview"
    """Begins the name of every topic, consumer group and Redis key."""
    group_prefix: str | None = None
    """Begins the names of consumer groups instead."""
    input_topics: tuple[str, ...] = ()
    """The shop's own topics, read instead of the four typed ones."""
    input_fields: tuple[str, ...] = ()
    """What input_topics call our fields, as OURS=THEIRS. A dot in THEIRS reaches into an object."""
    input_actions: tuple[str, ...] = ()
    """What input_topics call our event types, as OURS=THEIRS."""
    partitions: int = 4
    """A new topic's partitions: at most that many session workers, and scorers, share the work."""
    retention_hours: int = 72
    """How long a new topic keeps its records."""

    model: str | None = None
    """The model folder to start from."""
    linger_ms: int = 5
    """How long a lone event waits for the rest of its block."""
    session_seconds: int = 3600
    """How long a session and its list are kept after its last event arrived."""
    deadline_ms: int = 1000
    """A request older than this gets the cheap blend. With 0, no list is ever cheapened or skipped."""
    first_view_only: bool = False
    """Whether each session gets its first-view list and no updates."""

    def check_pipeline(self) -> None:
        if self.kafka and not all(_BROKER.fullmatch(each.strip()) for each in self.kafka.split(",")):
            raise InputError("The setting kafka must be host:port, or several of those with commas between.")
        for name in (self.prefix, self.group_prefix or self.prefix, *self.input_topics):
            if not _KAFKA_NAME.fullmatch(name):
                raise InputError(
                    f"{name!r} cannot name a topic or group: use letters, digits, '.', '_' and '-'."
                )
        for name in ("partitions", "retention_hours", "session_seconds"):
            if getattr(self, name) < 1:
                raise InputError(f"The setting {name} must be at least 1.")
        if min(self.linger_ms, self.deadline_ms) < 0:
            raise InputError("The settings linger_ms and deadline_ms cannot be negative.")
        Aliases(self.input_fields, self.input_actions)
        if self.kafka_sasl not in SASL_MECHANISMS:
            raise InputError(f"The setting kafka_sasl must be one of {', '.join(SASL_MECHANISMS)}.")
        if bool(self.kafka_username) != bool(self.kafka_password):
            raise InputError("Set both kafka_username and kafka_password, or neither.")
