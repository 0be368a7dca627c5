"""How far consumer groups are behind, and whether they move. Judged from Kafka's offsets alone."""

import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from schemas.names import Names
from schemas.settings import Settings
from streams.clients import open_admin, open_consumer
from streams.topics import input_topics


class Lag:
    """Stages are named as their consumer groups are, without the prefix."""

    def __init__(
        self,
        admin: AIOKafkaAdminClient,
        consumer: AIOKafkaConsumer,
        names: Names,
        stages: Mapping[str, Sequence[str]],
    ) -> None:
        self.records: dict[str, int] = {}
        """How many are waiting for each stage."""
        self.committed: dict[TopicPartition, int] = {}
        self._admin, self._consumer, self._names, self._stages = admin, consumer, names, stages
        self._partitions: dict[str, list[TopicPartition]] = {}
        self._still_since: dict[TopicPartition, float] = {}

    async def measure(self) -> None:
        """Measures the stages in their order, so no lag anywhere means that all before it came through."""
        for stage, topics in self._stages.items():
            if stage not in self._partitions:
                self._partitions[stage] = [
                    TopicPartition(topic["topic"], each["partition"])
                    for topic in await self._admin.describe_topics(list(topics))
                    for each in topic["partitions"]
                ]
            partitions = self._partitions[stage]
            commits = await self._admin.list_consumer_group_offsets(
                self._names.group(stage), partitions=partitions
            )
            starts = await self._consumer.beginning_offsets(partitions)
            ends = await self._consumer.end_offsets(partitions)
            for partition in partitions:
                committed = max(commits[partition].offset if partition in commits else 0, starts[partition])
                if committed != self.committed.get(partition) or committed >= ends[partition]:
                    self._still_since.pop(partition, None)
                else:
                    self._still_since.setdefault(partition, time.monotonic())
                self.committed[partition] = committed
            self.records[stage] = sum(max(0, ends[each] - self.committed[each]) for each in partitions)

    def stalled(self, seconds: float) -> list[TopicPartition]:
        """The partitions where records have been waiting that long, with none being finished."""
        return [each for each, since in self._still_since.items() if time.monotonic() - since > seconds]


@asynccontextmanager
async def open_lag(settings: Settings, names: Names) -> AsyncIterator[Lag]:
    stages = {
        "forward": input_topics(settings, names),
        "sessions": [names.topic("events")],
        "scorer": [names.topic("requests")],
    }
    async with (
        open_admin(settings) as admin,
        open_consumer(settings) as consumer,
    ):
        yield Lag(admin, consumer, names, stages)
