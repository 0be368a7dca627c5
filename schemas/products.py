"""What a shop sells."""

from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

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
