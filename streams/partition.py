"""Where a partition of the events topic stands, between Kafka and Redis."""

import math

from faust.types import TP

from streams.blocks import OpenBlocks
from streams.inbox import Backlog
from streams.store import Checkpoint, State

CHECK_SECONDS = 1
"""How often a quiet partition makes sure that Redis still has its state."""


class Partition(Backlog):
    def __init__(self, partition: TP) -> None:
        super().__init__(partition)
        self.number = partition.partition
        self.blocks = OpenBlocks()
        self.checkpoint = Checkpoint()
        """What Redis should hold."""
        self.unsaved: dict[str, State] = {}
        self.merged_to: int | None = None
        """The offset that `unsaved` would move the checkpoint to, if there is anything to save."""
        self.recovered_to: int | None = None
        self.checked_at = 0.0
        self.rebuilding = False

    @property
    def unsure(self) -> bool:
        """Whether Redis may lack events from before the records at hand."""
        begins = self.committed if self.first is None else self.first
        return self.recovered_to is None or (begins or 0) > self.recovered_to

    @property
    def due_at(self) -> float:
        oldest = self.blocks.oldest
        return min(self.checked_at + CHECK_SECONDS, oldest.closes_at if oldest else math.inf)

    def rewind(self) -> None:
        super().rewind()
        self.blocks, self.unsaved, self.merged_to = OpenBlocks(), {}, None
