"""The catalog topic: writing changes to it, and following it on top of a model's products."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from msgspec import UNSET, json, structs

from recommender.catalog import Catalog
from schemas.names import Names
from schemas.products import Product, ProductChange, decode_changes
from schemas.settings import Settings
from streams.clients import TIMEOUT_SECONDS, open_consumer, persist
from streams.records import Record
from streams.writer import send

OnChange = Callable[[Sequence[Product]], None]
BATCH = 2000

log = logging.getLogger(__name__)


async def send_changes(producer: AIOKafkaProducer, names: Names, changes: Iterable[ProductChange]) -> None:
    """Return once Kafka has them all, or raise one of `OUTAGES`."""
    async with asyncio.timeout(2 * TIMEOUT_SECONDS):
        await send(producer, (_record(names, change) for change in changes))


def _record(names: Names, change: ProductChange) -> Record:
    """Compaction keeps a key's last record, so a key names the fields too: no change can hide another."""
    fields = "".join("-" if value is UNSET else "x" for value in structs.astuple(change))
    return Record(names.topic("catalog"), 0, f"1/{fields}/{change.sku}".encode(), json.encode(change))


class LiveCatalog:
    """`catalog` is the given products with every change applied. `on_change` gets the changed ones, whole.

    Without an `on_change` nothing can use vectors, so they are not kept.
    """

    def __init__(
        self, settings: Settings, products: Iterable[Product] = (), on_change: OnChange | None = None
    ) -> None:
        self.catalog = Catalog(products)
        self._settings = settings
        self._topic = Names(settings.prefix, 1).topic("catalog")
        self._on_change = on_change
        self._changes: dict[str, ProductChange] = {}
        self._offsets: dict[TopicPartition, int] = {}

    async def start(self) -> None:
        """Read the topic to its end."""
        async with open_consumer(self._settings, self._topic) as consumer:
            changed: dict[str, None] = {}
            for partition, end in (await consumer.end_offsets(list(consumer.assignment()))).items():
                while await consumer.position(partition) < end:
                    changed |= await self._read(consumer)
        self._apply(changed)

    async def follow(self) -> None:
        await persist(self._follow)

    async def rebase(self, products: Iterable[Product], on_change: OnChange | None = None) -> None:
        """Put another model's products underneath the changes. It takes effect as the call returns."""
        self.catalog = await asyncio.to_thread(Catalog, products)
        self._on_change = on_change
        self._apply(self._changes)

    async def _follow(self) -> None:
        async with open_consumer(self._settings, self._topic) as consumer:
            for partition, offset in self._offsets.items():
                consumer.seek(partition, offset)
            while True:
                self._apply(await self._read(consumer))
                await asyncio.sleep(0)  # A large feed must not hold up lists.

    async def _read(self, consumer: AIOKafkaConsumer) -> dict[str, None]:
        """Note the next changes, and return their SKUs in order."""
        changed: dict[str, None] = {}
        for partition, records in (await consumer.getmany(timeout_ms=1000, max_records=BATCH)).items():
            for record in records:
                for change in _changes_in(record):
                    if self._on_change is None:
                        change.description_vector = change.image_vector = UNSET
                    earlier = self._changes.get(change.sku)
                    self._changes[change.sku] = (
                        structs.replace(earlier, **change.fields()) if earlier else change
                    )
                    changed[change.sku] = None
                self._offsets[partition] = record.offset + 1
        return changed

    def _apply(self, skus: Iterable[str]) -> None:
        entries = self.catalog.entries
        products = [
            structs.replace(entries.get(sku) or Product(sku), **self._changes[sku].fields()) for sku in skus
        ]
        self.catalog.upsert(products)
        if products and self._on_change:
            self._on_change(products)


def _changes_in(record: "ConsumerRecord[Any, Any]") -> list[ProductChange]:
    if record.value is None and record.key:  # A tombstone.
        return [ProductChange(record.key.decode(errors="replace"), available=False)]
    changes, rejections = decode_changes(record.value or b"")
    if rejections:
        log.warning("Skipped a bad product: %s", rejections[0].reason, extra={"offset": record.offset})
    return changes
