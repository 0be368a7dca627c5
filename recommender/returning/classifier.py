"""The probability that a user buys a product on today's visit, as LightGBM has learnt it."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct, ValidationError, msgpack

from recommender.returning.history import Array
from schemas.errors import InputError

if TYPE_CHECKING:
    from lightgbm import Booster

FILE = "welcome.msgpack"
"""Its name among a model's extras."""

Record = tuple[float, float, float]
"""How a product fares with all users: how often it is a candidate, is bought again, and beats its share."""

UNKNOWN: Record = (np.nan, np.nan, np.nan)


class Classifier(Struct, tag=1, dict=True):
    """It holds nothing about any user. The tag is the format's version, which a change of features raises."""

    time_zone: str
    trees: str
    records: dict[str, Record]

    @cached_property
    def booster(self) -> "Booster":
        from lightgbm import Booster  # A gateway without a classifier never pays for the import.

        return Booster(model_str=self.trees)

    def predict(self, features: Array, products: Iterable[str]) -> Array:
        records = np.array([self.records.get(product, UNKNOWN) for product in products], np.float32)
        return np.asarray(self.booster.predict(np.hstack([features, records]), num_threads=1))

    def to_bytes(self) -> bytes:
        return msgpack.encode(self)


def read_classifier(data: bytes | None) -> Classifier | None:
    try:
        return msgpack.decode(data, type=Classifier) if data else None
    except ValidationError as error:
        raise InputError(f"This release cannot read the model's {FILE} ({error}). Train it again.") from None
