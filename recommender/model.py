"""A recommender: an index, the recipe that reads it, and maybe a ranker."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from recommender import folder as files
from recommender.batch import Batch
from recommender.features import Features
from recommender.index.delta import Delta
from recommender.index.index import Index
from recommender.index.parts import finish
from recommender.index.popularity import COLUMN
from recommender.ranking.ranker import Ranker
from recommender.recipe import DEFAULT, Recipe
from recommender.scored import unpack
from schemas.events import DAY_MS
from schemas.explanations import Explanation
from schemas.lists import Ranking
from schemas.products import Product
from schemas.sessions import Session

if TYPE_CHECKING:  # Scorers never need Polars, which is slow to import.
    import polars as pl

DEPTH = 100
"""How many candidates a ranking keeps, for rules to refill from."""
BATCH_SIZE = 32
"""More sessions at once would no longer fit in the processor's cache."""


class Model:
    def __init__(self, recipe: Recipe = DEFAULT) -> None:
        self.name = "empty"
        self.recipe = recipe
        self.index = Index(recipe.relations, recipe.metadata)
        self.features = Features(recipe.sources)
        self.ranker: Ranker | None = None
        """Without one, lists are the blend."""
        self.notes: list[str] = []
        """What training has to say."""
        self.extras: dict[str, bytes] = {}
        """Further files, saved and loaded with the model."""
        self.sessions = np.zeros(0, np.uint64)
        """Hashes of the ids of the sessions that it was trained on."""
        self.trained_until = 0
        self.catalog: dict[str, Product] = {}
        """By SKU, without vectors."""

    def score(self, sessions: Sequence[Session]) -> Batch:
        return Batch(sessions, self.index, self.recipe, self.features, self.ranker)

    def rank(self, sessions: Sequence[Session], blend: bool = False, depth: int = DEPTH) -> list[Ranking]:
        chunks = (sessions[at : at + BATCH_SIZE] for at in range(0, len(sessions), BATCH_SIZE))
        return [ranking for chunk in chunks for ranking in self.score(chunk).rankings(depth, blend)]

    def explain(self, sessions: Sequence[Session], contributions: bool = True) -> list[Explanation]:
        return [self.score([session]).explanations(contributions)[0] for session in sessions]

    def popular(self, count: int) -> list[str]:
        """By the number of sessions that viewed them."""
        return [self.index.products.names[id] for id in unpack(self.index.overview.best("views", count))[0]]

    def product(self, sku: str) -> str:
        return self.index.product(sku)

    def upsert(self, products: Sequence[Product], live: bool = True) -> None:
        """Add or replace catalog entries. A new product that comes live gets a head start."""
        self.index.upsert(products, live)
        self.catalog.update(
            (product.sku, msgspec.structs.replace(product, description_vector=None, image_vector=None))
            for product in products
        )

    def summarise(self, events: pl.DataFrame, counted: pl.DataFrame | None = None) -> Delta:
        """What whole sessions teach, beyond what an earlier state of them, `counted`, already did."""
        from recommender.index.summary import summarise

        return summarise(self.index, events, events.clear() if counted is None else counted)

    def apply(self, delta: Delta) -> None:
        finish(self.index.applying(delta))

    def forget(self, user_ids: Iterable[str]) -> None:
        self.index.forget(user_ids)

    def trained_on(self, events: pl.DataFrame) -> int:
        """How many of these sessions were in the training log. An id that is used again days later is not."""
        from recommender.index.trail import first_events, session_hashes

        first = first_events(events)
        early = first["timestamp"].to_numpy() <= self.trained_until + DAY_MS
        return int(np.isin(session_hashes(first["session_id"].filter(early)), self.sessions).sum())

    def warm(self) -> None:
        """Compile or load every kernel that serving needs, and work out what the first list would."""
        from recommender.warmup import VISIT, exercise

        exercise(Model())
        self.rank([VISIT])

    def save(self, folder: Path) -> None:
        arrays = io.BytesIO()
        np.savez(arrays, allow_pickle=False, sessions=self.sessions, **self.index.dump())
        about = _About(self.recipe, self.notes, self.trained_until)
        own = {
            "about.json": msgspec.json.format(msgspec.json.encode(about)),
            "arrays.npz": arrays.getvalue(),
            "ranker.txt": self.ranker.text.encode() if self.ranker else b"",
            files.PRODUCTS: msgspec.msgpack.encode(self.products()),
        }
        files.write(Path(folder), self.name, self.extras | own)

    @classmethod
    def load(cls, folder: Path) -> Model:
        manifest = files.read_manifest(Path(folder))
        data = {name: files.read_extra(Path(folder), name) or b"" for name in manifest.files}
        about = msgspec.json.decode(data.pop("about.json"), type=_About)
        model = cls(about.recipe)
        model.name, model.notes, model.trained_until = manifest.name, about.notes, about.trained_until
        with np.load(io.BytesIO(data.pop("arrays.npz"))) as arrays:
            model.index.restore(arrays)
            model.sessions = arrays["sessions"]
        if text := data.pop("ranker.txt"):
            model.ranker = Ranker(text.decode())
        products = msgspec.msgpack.decode(data.pop(files.PRODUCTS), type=list[Product])
        model.catalog = {product.sku: product for product in products if model.index.lists(product.sku)}
        model.extras = data
        return model

    def products(self) -> list[Product]:
        """Every SKU of the catalog and the log, most popular first."""
        index = self.index
        views = index.popularity.counts[:, COLUMN["views"]]
        unlisted = index.names[np.flatnonzero(index.overview.seen & ~index.stock.listed)]
        logged = [Product(name) for name in unlisted if name not in self.catalog]
        products, ids, by_id = [*self.catalog.values(), *logged], index.products.ids, views.tolist()
        return sorted(products, key=lambda product: (-by_id[ids[product.sku]], product.sku))


class _About(msgspec.Struct):
    recipe: Recipe
    notes: list[str]
    trained_until: int
