"""The names of one stack's topics, consumer groups and Redis keys."""

from dataclasses import dataclass
from functools import lru_cache
from struct import unpack_from

from schemas.events import EventType

TYPED_TOPICS: tuple[EventType, ...] = ("view", "cart", "purchase", "search")
_FACTOR = 0x5BD1E995


@dataclass(frozen=True)
class Names:
    """`partitions` is that of the events topic, so get this from `streams.topics.open_topics`."""

    prefix: str
    partitions: int
    group_prefix: str | None = None

    def topic(self, name: str) -> str:
        return f"{self.prefix}.{name}"

    def group(self, name: str) -> str:
        return f"{self.group_prefix or self.prefix}.{name}"

    def partition(self, id_: str) -> int:
        """Where Kafka's Java client and aiokafka put a record that has this id as its key."""
        return _hash(id_) % self.partitions

    def key(self, kind: str, id_: str, partition: int | None = None) -> str:
        """A key in the Redis Cluster slot of a partition, by default the id's own.

        Redis reads only the first braces, so any text is safe as an id.
        """
        return f"{self.prefix}:{{{self.partition(id_) if partition is None else partition}}}:{kind}:{id_}"


@lru_cache(maxsize=1 << 15)
def _hash(id_: str) -> int:
    """Kafka's MurmurHash2. aiokafka's own reads byte by byte, and was a fifth of the cost of a replay."""
    data = id_.encode()
    words = len(data) // 4
    mixed = 0x9747B28C ^ len(data)
    for word in unpack_from(f"<{words}I", data):
        scaled = word * _FACTOR & 0xFFFFFFFF
        mixed = (mixed * _FACTOR ^ (scaled ^ scaled >> 24) * _FACTOR) & 0xFFFFFFFF
    if rest := data[4 * words :]:
        mixed = (mixed ^ int.from_bytes(rest, "little")) * _FACTOR & 0xFFFFFFFF
    mixed = (mixed ^ mixed >> 13) * _FACTOR & 0xFFFFFFFF
    return int(mixed ^ mixed >> 15) & 0x7FFFFFFF
