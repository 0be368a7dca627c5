"""How the gateway says no, the same over HTTP and on a socket."""

from collections.abc import Sequence
from typing import Self

from schemas.api import Problem
from schemas.codec import Rejection


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @classmethod
    def of(cls, rejections: Sequence[Rejection]) -> Self:
        first, more = rejections[0], len(rejections) - 1
        place = "" if first.index is None else f"At index {first.index}: "
        return cls(400, place + first.reason + (f" (and {more:,} more)" if more else ""))

    @classmethod
    def unavailable(cls) -> Self:
        return cls(503, "Kafka or Redis did not answer. Send the request again.")

    def problem(self, ack: int | None = None) -> Problem:
        return Problem(str(self), self.status, ack)
