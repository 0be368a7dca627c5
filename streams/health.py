"""Whether an event would get a list now, and every worker's numbers for Prometheus."""

import asyncio
import logging
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from schemas.names import Names
from schemas.settings import Settings
from streams.clients import OUTAGES, TIMEOUT_SECONDS, AnyRedis
from streams.heartbeat import Beat, living
from streams.lag import Lag, open_lag

STALL_SECONDS = 10

COUNTS = {
    "events": "Events merged into sessions",
    "forwarded": "Events moved to their session's partition",
    "rejected": "Bad events found in Kafka",
    "rebuilds": "Times that a partition's sessions or lists were rebuilt from Kafka",
    "lists": "Lists made",
    "fallbacks": "Lists that are the cheap blend, as ranking failed or was too late",
    "short_lists": "Lists left short, as the scarce products were all reserved",
    "skipped": "Updates skipped under overload, as a newer one was waiting",
}

log = logging.getLogger(__name__)


class Health(Collector):
    def __init__(self, settings: Settings, names: Names, redis: AnyRedis) -> None:
        self.problem: str | None = "Starting."
        """Why the stack is not ready, if it is not."""
        self._settings, self._names, self._redis = settings, names, redis
        self._beats: list[Beat] = []
        self._lag: dict[str, int] = {}

    @property
    def lag(self) -> int:
        """Records waiting in Kafka, at all stages together."""
        return sum(self._lag.values())

    @property
    def model(self) -> str | None:
        return next((beat.model for beat in self._beats if beat.model), None)

    def total(self, name: str) -> int:
        """A count of the living workers. It falls when one of them ends."""
        return sum(beat.counts.get(name, 0) for beat in self._beats)

    async def watch(self) -> None:
        while True:
            try:
                async with open_lag(self._settings, self._names) as lag:
                    await self._watch(lag)
            except OUTAGES:
                self._note("Kafka does not answer.")
                await asyncio.sleep(0.5)

    async def _watch(self, lag: Lag) -> None:
        while True:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await lag.measure()
            self._lag = lag.records
            try:
                self._beats = await living(self._redis, self._names)
            except OUTAGES:
                self._note("Redis does not answer.")
            else:
                self._note(self._diagnose(lag))
            await asyncio.sleep(0.25 if self.problem else 1)

    def _diagnose(self, lag: Lag) -> str | None:
        served = {partition for beat in self._beats for partition in beat.partitions}
        for topic, partition in lag.committed:
            if (topic, partition) not in served:
                return f"No worker is ready for partition {partition} of {topic}."
        for topic, partition in lag.stalled(STALL_SECONDS):
            return f"Records are waiting in partition {partition} of {topic}, and none is being finished."
        return None

    def _note(self, problem: str | None) -> None:
        if problem != self.problem:
            log.info("Not ready" if problem else "Ready", extra={"problem": problem})
        self.problem = problem

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("firstview_ready", "Whether an event would get a list", self.problem is None)
        lag = GaugeMetricFamily("firstview_lag_records", "Records waiting in Kafka", labels=["stage"])
        for stage, records in self._lag.items():
            lag.add_metric([stage], records)
        yield lag
        workers = GaugeMetricFamily(
            "firstview_worker_partitions", "Partitions served", labels=["role", "worker"]
        )
        for beat in self._beats:
            workers.add_metric([beat.role, beat.worker], len(beat.partitions))
        yield workers
        for name in sorted({name for beat in self._beats for name in beat.counts}):
            counter = CounterMetricFamily(
                f"firstview_worker_{name}", COUNTS.get(name, name), labels=["role", "worker"]
            )
            for beat in self._beats:
                if name in beat.counts:
                    counter.add_metric([beat.role, beat.worker], beat.counts[name])
            yield counter
