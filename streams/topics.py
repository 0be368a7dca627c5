"""The topics that a stack needs, and making those that are missing."""

import asyncio
from dataclasses import dataclass

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from schemas.errors import InputError
from schemas.names import TYPED_TOPICS, Names
from schemas.settings import Settings
from streams.clients import open_admin, persist

ERASURE_DAYS = 90
STAMPED = ("events", "erasures")
"""Deadlines, expiry and erasures count from arrival in these topics, which only the broker can stamp."""

_HOUR_MS = 3_600_000
_ARRIVAL = {"message.timestamp.type": "LogAppendTime"}
_SEE_COMMAND = "`firstview topics` prints the topics and rights that are needed."


@dataclass(frozen=True)
class Topic:
    name: str
    partitions: int
    config: dict[str, str]


def needed_topics(settings: Settings, names: Names) -> list[Topic]:
    # Kafka deletes whole segments, so short ones make retention mean what it says.
    finite = {"retention.ms": str(settings.retention_hours * _HOUR_MS), "segment.ms": str(_HOUR_MS)}
    erasures = {
        "cleanup.policy": "compact,delete",
        "retention.ms": str((ERASURE_DAYS * 24 + settings.retention_hours) * _HOUR_MS),
    }
    typed = () if settings.input_topics else TYPED_TOPICS
    return [
        Topic(names.topic("events"), names.partitions, finite | _ARRIVAL),
        *(Topic(names.topic(kind), names.partitions, finite | _ARRIVAL) for kind in typed),
        Topic(names.topic("requests"), names.partitions, finite),
        Topic(names.topic("recommendations"), names.partitions, finite),
        Topic(names.topic("rejected"), 1, finite),
        Topic(names.topic("catalog"), 1, {"cleanup.policy": "compact"}),
        Topic(
            names.topic("pins"), 1, {"cleanup.policy": "compact", "max.compaction.lag.ms": str(24 * _HOUR_MS)}
        ),
        Topic(names.topic("erasures"), 1, erasures | _ARRIVAL),
    ]


def input_topics(settings: Settings, names: Names) -> tuple[str, ...]:
    """The topics whose events are forwarded to the events topic."""
    return settings.input_topics or tuple(names.topic(kind) for kind in TYPED_TOPICS)


async def open_topics(settings: Settings) -> Names:
    """Make sure that every topic exists. That takes no right to create topics if they all do."""
    try:
        async with open_admin(settings) as admin:
            return await _open(admin, settings)
    except errors.KafkaConnectionError as error:
        raise InputError(
            f"Cannot reach Kafka at {settings.kafka}. Check the address, and the TLS and SASL settings."
        ) from error


async def is_read(settings: Settings, names: Names) -> bool:
    """Whether a session worker is running under this prefix."""
    async with open_admin(settings) as admin:
        [response] = await persist(lambda: admin.describe_consumer_groups([names.group("sessions")]))
    return any(group["members"] for group in response.to_object()["groups"])


async def _open(admin: AIOKafkaAdminClient, settings: Settings) -> Names:
    names = Names(settings.prefix, settings.partitions, settings.group_prefix)
    events = names.topic("events")
    for _ in range(300):
        # Asking for topics by name could make a broker create them with its own defaults.
        found = {topic["topic"]: len(topic["partitions"]) for topic in await admin.describe_topics()}
        names = Names(names.prefix, found.get(events) or names.partitions, names.group_prefix)
        missing = [topic for topic in needed_topics(settings, names) if not found.get(topic.name)]
        if not missing:
            await _check(admin, settings, names, found)
            return names
        await _create(admin, missing)
        await asyncio.sleep(0.1)
    raise InputError(f"Kafka did not make the topic {missing[0].name} in time.")


async def _create(admin: AIOKafkaAdminClient, topics: list[Topic]) -> None:
    replicas = min(3, len((await admin.describe_cluster())["brokers"]))
    response = await admin.create_topics(
        [NewTopic(topic.name, topic.partitions, replicas, topic_configs=topic.config) for topic in topics]
    )
    for name, code, *_ in response.topic_errors:
        if code not in (errors.NoError.errno, errors.TopicAlreadyExistsError.errno):
            raise InputError(
                f"Cannot create the topic {name}: {errors.for_code(code).__name__}. {_SEE_COMMAND}"
            )


async def _check(admin: AIOKafkaAdminClient, settings: Settings, names: Names, found: dict[str, int]) -> None:
    for name in settings.input_topics:
        if name not in found:
            raise InputError(f"The input topic {name} does not exist, or we may not read it. {_SEE_COMMAND}")
        if name in {topic.name for topic in needed_topics(settings, names)}:
            raise InputError(f"The topic {name} is one of our own, so it cannot be among input_topics.")
    for name in map(names.topic, ("requests", "recommendations")):
        if found[name] != names.partitions:
            raise InputError(f"{name} must have as many partitions as {names.topic('events')}.")
    stamped = [
        ConfigResource(ConfigResourceType.TOPIC, names.topic(name), dict.fromkeys(_ARRIVAL))
        for name in STAMPED
    ]
    for response in await admin.describe_configs(stamped):
        for *_, name, entries in response.resources:
            if any(_ARRIVAL[key] != value for key, value, *_ in entries):
                raise InputError(
                    f"The topic {name} needs message.timestamp.type=LogAppendTime. {_SEE_COMMAND}"
                )
