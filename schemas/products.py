"""What a shop sells."""

from typing import Annotated

from msgspec import UNSET, Meta, Raw, Struct, UnsetType, json, msgpack

from schemas.codec import MAX_EVENTS, Rejection
from schemas.events import Amount, Id, Text, Vector

Capacity = Annotated[int, Meta(ge=0, le=10**15)]


class Product(Struct, omit_defaults=True, gc=False):
    """A catalog entry. Variants that share a `group_id` are learnt and ranked as one product."""

    sku: Id
    group_id: Id | None = None
    title: Text | None = None
    category: Text | None = None
    brand: Text | None = None
    price: Amount | None = None
    description_vector: Vector | None = None
    image_vector: Vector | None = None
    available: bool = True
    capacity: Capacity | None = None


class ProductChange(Struct, gc=False):
    """A new or changed product. A field that is left out keeps its value, and null clears it."""

    sku: Id
    group_id: Id | UnsetType | None = UNSET
    title: Text | UnsetType | None = UNSET
    category: Text | UnsetType | None = UNSET
    brand: Text | UnsetType | None = UNSET
    price: Amount | UnsetType | None = UNSET
    description_vector: Vector | UnsetType | None = UNSET
    image_vector: Vector | UnsetType | None = UNSET
    available: bool | UnsetType = UNSET
    capacity: Capacity | UnsetType | None = UNSET

    def fields(self) -> dict[str, object]:
        """The fields that it sets, `sku` among them."""
        return {name: value for name in self.__struct_fields__ if (value := getattr(self, name)) is not UNSET}


_DECODERS = {
    form: (form.Decoder(list[Raw] | dict[str, Raw]).decode, form.Decoder(ProductChange).decode)
    for form in (json, msgpack)
}


def decode_changes(data: bytes) -> tuple[list[ProductChange], list[Rejection]]:
    """One product or an array, as JSON or msgpack. The good ones around a bad one are kept."""
    split, decode = _DECODERS[msgpack if data[:1] >= b"\x80" else json]
    try:
        parts = split(data)
    except (ValueError, RecursionError) as error:
        return [], [Rejection(None, f"Not a product or an array of products in JSON or msgpack: {error}")]
    if len(parts) > MAX_EVENTS:
        return [], [Rejection(None, f"The array has {len(parts):,} products; the limit is {MAX_EVENTS:,}")]
    changes, rejections = [], []
    for index, part in enumerate(parts) if isinstance(parts, list) else [(None, data)]:
        try:
            changes.append(decode(part))
        except (ValueError, RecursionError) as error:
            rejections.append(Rejection(index, str(error)))
    return changes, rejections
