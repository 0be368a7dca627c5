"""All that candidates and features are made from, kept fresh by deltas and catalog changes."""

from collections.abc import Iterable, Sequence

import numpy as np

from recommender.index.baskets import Baskets
from recommender.index.delta import Delta, array_of
from recommender.index.overview import Overview
from recommender.index.parts import Part, Steps, Vocabulary, grown
from recommender.index.popularity import COUNTS, Popularity
from recommender.index.relation import Relation, user_key
from recommender.index.shelf import Shelf
from recommender.index.stock import Stock
from recommender.index.table import EDGE, Table
from recommender.kernels import Array
from recommender.session import MAX_PURCHASES, MAX_STEPS
from schemas.events import DAY_MS
from schemas.products import Product

STAND_INS = MAX_STEPS + MAX_PURCHASES
"""The first ids have no name and no data. Within a request, they stand for products that we do not know."""

NAMES_A_STEP = 2000

MAX_KEYS = 5_000_000
"""Further pages, or users, are not learnt."""


class Index(Part):
    def __init__(self, relations: Sequence[Relation], metadata: bool) -> None:
        self.relations, self.metadata = relations, metadata
        self.products = Vocabulary(STAND_INS)
        self.urls = Vocabulary()
        self.users = Vocabulary()
        self.graphs = {relation.name: Table(relation.width, relation.half_life) for relation in relations}
        self.baskets = Baskets()
        self.popularity = Popularity()
        self.shelf = Shelf()
        self.stock = Stock()
        self.clock = np.zeros(2)
        """The index's own day, and the timestamp that it stands for."""
        self._names = np.zeros(0, object)
        self._named = 0
        self._overview: Overview | None = None
        self.add_products(())

    @property
    def day(self) -> float:
        return float(self.clock[0])

    @property
    def names(self) -> Array:
        """Those of the products, in an array that ids can index."""
        names = self.products.names
        if self._named < len(names):
            self._names = grown(self._names, len(names))
            self._names[self._named : len(names)] = names[self._named :]
            self._named = len(names)
        return self._names

    def product(self, sku: str) -> str:
        """The name that a SKU is learnt and ranked under: its group's, if it has one."""
        id = self.products.ids.get(sku)
        return self.products.names[id] if id else sku

    def lists(self, sku: str) -> bool:
        """Whether the catalog has it."""
        return bool(self.stock.listed[self.products.ids.get(sku, 0)])

    def category(self, product: str) -> str:
        id = self.shelf.facts["category"][self.products.ids.get(product, 0)]
        return self.shelf.categories.names[int(id)]

    def add_products(self, names: Iterable[str]) -> Array:
        ids = self.products.add_all(names)
        self._make_room(len(self.products))
        return ids

    def dump(self) -> dict[str, Array]:
        # Or the first new product would have a scorer copy all vectors while visitors wait.
        self._make_room(len(self.products) * 33 // 32)
        return super().dump()

    def upsert(self, products: Sequence[Product], live: bool) -> None:
        known = len(self.products)
        for product in products:
            if product.group_id:
                self.products.ids[product.sku] = self.products.add(product.group_id)
            elif self.product(product.sku) != product.sku:
                del self.products.ids[product.sku]
        ids = self.add_products(product.sku for product in products)
        self.overview.restock(self.stock.put(ids, products))
        if self.metadata:
            # Of a group's variants, the last describes it.
            described = dict(zip(ids.tolist(), products, strict=True))
            ids = np.fromiter(described, np.int32)
            self.shelf.put(ids, list(described.values()), ids[(ids >= known) & live], self.day)

    def applying(self, delta: Delta) -> Steps:
        if not delta.products:
            return
        ids = np.empty(len(delta.products), np.int32)
        for at in range(0, len(ids), NAMES_A_STEP):
            yield
            ids[at : at + NAMES_A_STEP] = self.add_products(delta.products[at : at + NAMES_A_STEP])
        day = self._advance(delta)
        self.popularity.add(ids, array_of(delta.counts, "<f4").reshape(-1, len(COUNTS)), self.day - day)
        yield from self.overview.renewing()
        keys = {"url": self.urls, "user": self.users, "category": self.shelf.categories}
        for relation in self.relations:
            links = delta.graphs[relation.name]
            edges = array_of(links.edges, EDGE)
            rows = ids if links.keys is None else keys[relation.key].add_while_room(links.keys, MAX_KEYS)
            edges["row"] = rows[edges["row"]]
            edges["column"] = ids[edges["column"]]
            yield
            yield from self.graphs[relation.name].adding(
                edges if rows.all() else edges[edges["row"] > 0], day
            )
        edges = array_of(delta.baskets, EDGE)
        edges["column"] = ids[edges["column"]]
        retracted, owners = array_of(delta.retracted, "<u8"), array_of(delta.owners, "<u8")
        yield from self.baskets.updating(retracted, owners, edges, day)

    def forget(self, user_ids: Iterable[str]) -> None:
        """Drop what these users looked at and bought, and that they were ever here."""
        users = self.users
        rows = np.array([row for user in user_ids if (row := users.ids.pop(user_key(user), 0))], np.int64)
        for row in rows:
            users.names[row] = ""
        for relation in self.relations:
            if relation.key == "user":
                self.graphs[relation.name].clear(rows)

    @property
    def overview(self) -> Overview:
        if self._overview is None:
            self._overview = Overview(self.popularity.counts, self.stock)
        return self._overview

    def _make_room(self, products: int) -> None:
        if products > len(self.popularity.counts):
            for part in (self.popularity, self.shelf, self.stock):
                part.grow(products)
            self._overview = None

    def _advance(self, delta: Delta) -> float:
        """Move the clock on to the delta, and return the delta's day.

        A gap counts as a day at most, so a model that was trained on an old log keeps what it knows.
        """
        if delta.time > self.clock[1]:
            days = (delta.time - max(self.clock[1], delta.start - DAY_MS)) / DAY_MS
            self.clock[:] = self.day + days, delta.time
            self.popularity.age(days)
        return float(self.day - (self.clock[1] - delta.time) / DAY_MS)
