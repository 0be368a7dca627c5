"""Reads a topic into frames for the archive, which keeps the positions: there is no consumer group."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import NamedTuple

import polars as pl
from aiokafka import AIOKafkaConsumer, ConsumerRecord
from msgspec import DecodeError, Struct, json

from recommender.logs.columns import EVENTS
from recommender.logs.frames import frame_of
from recommender.versions import Position
from schemas.names import Names
from streams.clients import open_consumer
from streams.context import Context
from streams.erasures import Erasures
from streams.records import unpack
from workers.trainer.archive import SCHEMAS, Kind

BATCH_BYTES = 16 << 20


class Feed(NamedTuple):
    kind: Kind
    consumer: AIOKafkaConsumer
    rows_in: Callable[[Sequence[ConsumerRecord]], pl.DataFrame]


@asynccontextmanager
async def open_feeds(context: Context) -> AsyncIterator[list[Feed]]:
    """Of the events, and during an experiment of the lists."""
    async with AsyncExitStack() as exits:

        async def consumer_of(topic: str) -> AIOKafkaConsumer:
            opened = open_consumer(context.settings, context.names.topic(topic), fetch_max_wait_ms=50)
            return await exits.enter_async_context(opened)

        feeds = [Feed("events", await consumer_of("events"), partial(events_in, names=context.names))]
        if context.settings.arms:
            rows_in = partial(exposures_in, erasures=context.erasures)
            feeds.append(Feed("exposures", await consumer_of("recommendations"), rows_in))
        yield feeds


async def batches(
    consumer: AIOKafkaConsumer, positions: Mapping[int, Position]
) -> AsyncIterator[tuple[list[ConsumerRecord], dict[int, Position]]]:
    """What the consumer's topic holds now beyond those positions, each batch with the positions after it."""
    partitions = list(consumer.assignment())
    positions, ends = dict(positions), await consumer.end_offsets(partitions)
    known = {each: positions.get(each.partition, Position(0, -1)) for each in partitions}
    later = await consumer.offsets_for_times({each: at.arrived + 1 for each, at in known.items()})
    # A record that is later than the last we read, yet lies before it, shows that the topic began anew.
    starts = {
        each: min(at.offset, later[each].offset if later[each] else ends[each]) for each, at in known.items()
    }
    waiting = {each for each in partitions if starts[each] < ends[each]}
    consumer.pause(*partitions)
    for each in waiting:
        consumer.seek(each, starts[each])
    records: list[ConsumerRecord] = []
    size = 0
    while waiting:
        consumer.resume(*waiting)
        for each, fetched in (await consumer.getmany(timeout_ms=200)).items():
            records += fetched
            size += sum(len(record.value or b"") for record in fetched)
            arrived = max(positions.get(each.partition, known[each]).arrived, fetched[-1].timestamp)
            positions[each.partition] = Position(fetched[-1].offset + 1, arrived)
        consumer.pause(*waiting)
        waiting = {each for each in waiting if await consumer.position(each) < ends[each]}
        if records and (size > BATCH_BYTES or not waiting):
            yield records, dict(positions)
            records, size = [], 0


def events_in(records: Sequence[ConsumerRecord], names: Names) -> pl.DataFrame:
    """The correctly placed ones. The others come round again, once they have been forwarded."""
    placed = [unpack(names, r.partition, r.key, r.value, r.timestamp).placed for r in records]
    places = pl.DataFrame(
        [(record.partition, record.offset, record.timestamp) for record in records],
        {name: SCHEMAS["events"][name] for name in ("partition", "offset", "arrived")},
        orient="row",
    )
    rows = [at for at, events in enumerate(placed) for _ in events]
    events = frame_of([event for events in placed for event in events], EVENTS)
    return events.hstack(places[pl.Series(rows, dtype=pl.UInt32)])


class _Item(Struct):
    sku: str


class _List(Struct):
    session_id: str
    timestamp: int
    revision: int
    items: list[_Item]
    arm: str | None = None


def exposures_in(records: Sequence[ConsumerRecord], erasures: Erasures) -> pl.DataFrame:
    """The lists that name an arm."""
    rows, decode = [], json.Decoder(_List).decode
    for record in records:
        try:
            each = decode(record.value or b"")
        except DecodeError:
            continue
        # A list that was under way during an erasure is covered by it, as its events are.
        arrived = min(record.timestamp, each.timestamp)
        if each.arm and not erasures.covers(each.session_id, None, arrived):
            skus = [item.sku for item in each.items]
            rows.append((each.session_id, each.timestamp, each.revision, each.arm, skus, arrived))
    schema = {name: kind for name, kind in SCHEMAS["exposures"].items() if name != "batch"}
    return pl.DataFrame(rows, schema, orient="row")
