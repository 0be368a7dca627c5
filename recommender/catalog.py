"""The live catalog: which variant stands for each product right now."""

from collections.abc import Iterable, Iterator, Mapping
from math import inf

from schemas.errors import InputError
from schemas.events import SEARCH
from schemas.products import Product
from schemas.sessions import Session

Shelf = dict[str, Product]
"""The offers of one category and brand, by product."""


class Catalog:
    """Products in the order given, which should be most popular first: lists are refilled in that order.

    A *product* is a `group_id`, or the SKU of an entry that has none. Its *offer* is the variant to show.
    """

    def __init__(self, entries: Iterable[Product] = ()) -> None:
        self.entries: dict[str, Product] = {}
        self.offers: dict[str, Product | None] = {}
        """None for a product with no available variant."""
        self.shelves: dict[str | None, dict[str | None, Shelf]] = {}
        """By category, then brand, so that a refill can pass over all that a rule bars."""
        self.scarce: set[str] = set()
        """The SKUs with a capacity."""
        self._variants: dict[str, list[str]] = {}
        self.upsert(entries)

    def __len__(self) -> int:
        return len(self.entries)

    def upsert(self, entries: Iterable[Product]) -> None:
        """Add or replace whole entries."""
        touched: dict[str, None] = {}
        for entry in entries:
            sku, group = entry.sku, entry.group_id
            old = self.entries.get(sku)
            self.entries[sku] = entry
            if old and old.group_id != group:
                touched[old.group_id or sku] = None
                if old.group_id:
                    self._variants[old.group_id].remove(sku)
            if group and not (old and old.group_id == group):
                self._variants.setdefault(group, []).append(sku)
            if entry.capacity is None:
                self.scarce.discard(sku)
            else:
                self.scarce.add(sku)
            touched[group or sku] = None
        for product in touched:
            self._choose_offer(product)

    def product(self, name: str) -> str:
        """The product that a SKU belongs to. Any other name stands for itself."""
        entry = self.entries.get(name)
        return (entry and entry.group_id) or name

    def check_groups(self, groups: Mapping[str, str | None]) -> None:
        """SKUs and groups share one set of names: refuse these SKUs' groups if a name would mean two."""
        for sku, group in groups.items():
            if not group or group == sku:
                continue
            is_taken = (groups.get(group, self.product(group)) or group) != group
            if is_taken or any(variant not in groups for variant in self._variants.get(sku, ())):
                name = group if is_taken else sku
                raise InputError(
                    f"{name!r} is both a group_id and a SKU of another group. "
                    f"Give the groups ids that differ from the SKUs, such as {f'g-{name}'!r}."
                )

    def names(self, product: str) -> list[str]:
        """All that a shop may call the product: its own id, and its variants' SKUs."""
        return [product, *self._variants.get(product, ())]

    def variants(self, product: str) -> Iterator[Product]:
        entry = self.entries.get(product)
        if entry and not entry.group_id:
            yield entry
        for sku in self._variants.get(product, ()):
            yield self.entries[sku]

    def offer(self, product: str, preferred: str) -> Product | None:
        """The preferred SKU while it is in plain supply, else the usual offer. The unlisted are on offer."""
        entry = self.entries.get(preferred)
        if entry and entry.group_id == product and _supply(entry) == inf:
            return entry
        return self.offers[product] if product in self.offers else Product(product)

    def variants_in(self, session: Session) -> dict[str, str]:
        """For each product with variants, the SKU that the session had to do with last."""
        if not self._variants:
            return {}
        entries = (self.entries.get(sku) for _, kind, sku in session.steps if kind != SEARCH)
        return {entry.group_id: entry.sku for entry in entries if entry and entry.group_id}

    def describe(self, product: str) -> Product:
        """An entry that can speak for the product, available or not."""
        return (
            self.offers.get(product)
            or self.entries.get(product)
            or next(self.variants(product), Product(product))
        )

    def _choose_offer(self, product: str) -> None:
        if old := self.offers.get(product):
            del self.shelves[old.category][old.brand][product]
        variants = list(self.variants(product))
        if not variants and product in self.entries:
            self.offers.pop(product, None)  # The SKU has joined a group.
            return
        best = max(variants, key=_supply, default=None)
        offer = self.offers[product] = best if best and _supply(best) else None
        if offer:
            self.shelves.setdefault(offer.category, {}).setdefault(offer.brand, {})[product] = offer


def _supply(entry: Product) -> float:
    if not entry.available:
        return 0
    return inf if entry.capacity is None else entry.capacity
