"""The commands with which a Kafka administrator prepares a cluster for us."""

from collections.abc import Iterator
from shlex import join

from schemas.names import Names
from schemas.settings import Settings
from streams.topics import STAMPED, input_topics, needed_topics


def setup_script(settings: Settings) -> Iterator[str]:
    names = Names(settings.prefix, settings.partitions, settings.group_prefix)
    topics = needed_topics(settings, names)
    broker = ["--bootstrap-server", settings.kafka or "localhost:9092"]

    yield "# Topics. Faust needs none of its own: we use no tables, replies or leader election."
    for topic in topics:
        config = [part for key, value in topic.config.items() for part in ("--config", f"{key}={value}")]
        create = ["--create", "--if-not-exists", "--topic", topic.name, "--partitions", str(topic.partitions)]
        yield join(["kafka-topics.sh", *broker, *create, *config])

    rights = {topic.name: ["Read", "Write"] for topic in topics}
    rights |= {name: ["Read"] for name in input_topics(settings, names)}
    rights[names.topic("rejected")] = ["Write"]
    for name in STAMPED:
        rights[names.topic(name)].append("DescribeConfigs")
    user = f"User:{settings.kafka_username or settings.prefix}"
    allow = ["kafka-acls.sh", *broker, "--add", "--allow-principal", user]

    yield "\n# Rights. Read and Write include Describe."
    for name, operations in rights.items():
        yield join(
            [*allow, *(part for each in operations for part in ("--operation", each)), "--topic", name]
        )
    yield join(
        [*allow, "--operation", "Read", "--group", names.group(""), "--resource-pattern-type", "prefixed"]
    )
