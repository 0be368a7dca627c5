"""What a shop sells."""

from typing import Annotated

from msgspec import Meta, Struct

from schemas.events import Amount, Id, Text, Vector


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
    capacity: Annotated[int, Meta(ge=0)] | None = None
