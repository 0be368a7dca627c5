"""What the shop has pinned for each user: a compacted topic that every gateway follows."""

from contextlib import suppress

from aiokafka import AIOKafkaProducer, ConsumerRecord
from msgspec import DecodeError, json

from schemas.histories import Pins
from schemas.names import Names
from schemas.settings import Settings
from streams.reader import TopicFollower
from streams.records import Record
from streams.writer import send

_VERSION = b"1/"


def pins_record(names: Names, user_id: str, skus: tuple[str, ...] = ()) -> Record:
    """Without SKUs it is a tombstone, and compaction removes the user from the topic."""
    return Record(
        names.topic("pins"), 0, _VERSION + user_id.encode(), json.encode(Pins(skus)) if skus else None
    )


class UserPins(TopicFollower):
    def __init__(self, settings: Settings, names: Names) -> None:
        super().__init__(settings, names.topic("pins"))
        self._names = names
        self._skus: dict[str, tuple[str, ...]] = {}

    def of(self, user_id: str) -> tuple[str, ...]:
        return self._skus.get(user_id, ())

    async def replace(self, producer: AIOKafkaProducer, user_id: str, skus: tuple[str, ...]) -> None:
        await send(producer, [pins_record(self._names, user_id, skus)])
        self._keep(user_id, skus)  # So that the caller's next request sees them.

    def on_record(self, record: ConsumerRecord) -> None:
        if record.key and record.key.startswith(_VERSION):
            with suppress(DecodeError, UnicodeError):
                skus = json.decode(record.value, type=Pins).skus if record.value else ()
                self._keep(record.key.removeprefix(_VERSION).decode(), skus)

    def _keep(self, user_id: str, skus: tuple[str, ...]) -> None:
        if skus:
            self._skus[user_id] = skus
        else:
            self._skus.pop(user_id, None)
