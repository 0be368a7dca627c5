"""A generated log with the layout and proportions of Coveo's, written a part at a time."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from recommender.progress import Progress, quiet

FILES = BROWSING, SEARCH, CATALOG = "browsing_train.csv", "search_train.csv", "sku_to_content.csv"
START_MS, END_MS = 1_547_510_400_000, 1_555_286_400_000  # 15 January to 15 April 2019
PART_EVENTS = 400_000
EVENTS_A_SESSION = 7.2
EVENTS_A_SEARCH = 45
CRAWLERS, CRAWL_EVENTS = 4, 20_000
PAGES = 300_000
DIMENSIONS = 50
CATEGORY_SIZE = 400
ACTIONS = {None: 0.6, "detail": 0.38, "add": 0.015, "remove": 0.005}
PAGE, DETAIL, ADD, REMOVE, PURCHASE = range(5)


def write_coveo(
    folder: Path, events: int = 36_000_000, products: int = 66_000, seed: int = 0, progress: Progress = quiet
) -> None:
    """Write `events` browsing rows, out of time order, with their searches and the catalog."""
    folder.mkdir(parents=True, exist_ok=True)
    shop = _Shop(products, np.random.default_rng(seed))
    with (folder / CATALOG).open("wb") as file:
        for start in range(0, products, 50_000):
            shop.catalog(np.arange(start, min(start + 50_000, products))).write_csv(
                file, include_header=not start
            )
    with (folder / BROWSING).open("wb") as browsing, (folder / SEARCH).open("wb") as search:
        for start in progress(range(0, events, PART_EVENTS), "Generating"):
            crawl = 0 if start else min(CRAWL_EVENTS, events // 200)
            rows, searches = shop.visits(min(PART_EVENTS, events - start), crawl)
            rows.write_csv(browsing, include_header=not start)
            searches.write_csv(search, include_header=not start)


class _Shop:
    """Products with adjacent numbers share a category, and are often viewed in turn."""

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self.size, self.rng = size, rng
        self.skus, self.urls = self._hashes(size), self._hashes(size + PAGES)
        self.by_popularity = rng.permutation(size)
        self.centres = rng.normal(0, 0.12, (2, size // CATEGORY_SIZE + 1, DIMENSIONS))
        self.categories = self._hashes(size // CATEGORY_SIZE + 1)

    def catalog(self, products: NDArray[np.int64]) -> pl.DataFrame:
        category = products // CATEGORY_SIZE
        parent, top = (self.categories.gather(category // width * width) for width in (5, 25))
        rows = pl.DataFrame(
            {
                "product_sku_hash": self.skus.gather(products),
                "description_vector": self._vectors(products, 0),
                "category_hash": top + "/" + parent + "/" + self.categories.gather(category),
                "image_vector": self._vectors(products, 1),
                "price_bucket": self.rng.integers(1, 11, len(products)).astype(float),
            }
        )
        described = pl.Series(self.rng.random(len(products)) < 0.8)
        return rows.select("product_sku_hash", pl.when(described).then(pl.exclude("product_sku_hash")))

    def visits(self, count: int, crawl: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        rng = self.rng
        lengths = np.ceil(rng.lognormal(np.log(EVENTS_A_SESSION - 0.5) - 0.6, 1.2**0.5, count)).astype(int)
        lengths[: CRAWLERS * bool(crawl)] = crawl
        session = np.searchsorted(np.cumsum(lengths), np.arange(count), "right")
        first = np.diff(session, prepend=-1) > 0
        action = rng.choice(len(ACTIONS), count, p=list(ACTIONS.values()))
        crawling = session < CRAWLERS * bool(crawl)
        action[crawling] = DETAIL

        # A view goes on to a nearby product or jumps to a popular one; other rows stay on the last product.
        viewing = action == DETAIL
        jump = _latest(first | (viewing & (rng.random(count) < 0.35)))
        walked = np.cumsum(viewing * rng.choice([0, 1, 2, 3], count, p=[0.15, 0.5, 0.2, 0.15]))
        product = (
            self.by_popularity[self._heavy_tail(self.size, count)][jump] + walked - walked[jump]
        ) % self.size
        added = _latest(first | (action == ADD))
        buying = np.roll(first, -1) & ~first & (action[added] == ADD) & (rng.random(count) < 0.3)
        action[buying], product[buying] = PURCHASE, product[added[buying]]

        # A product page is often logged twice at one instant: as a view and as a page.
        twin = (action == PAGE) & np.roll(viewing, 1) & ~first & (rng.random(count) < 0.7)
        elapsed = np.cumsum(
            np.where(crawling, 900, rng.lognormal(9.8, 1, count).astype(np.int64) + 600) * ~twin
        )
        time = rng.integers(START_MS, END_MS, session[-1] + 1)[session] + elapsed - elapsed[_latest(first)]
        page = np.where(twin | (action != PAGE), product, self.size + self._heavy_tail(PAGES, count))
        is_product = pl.Series(action != PAGE)
        rows = pl.select(
            session_id_hash=self._hashes(session[-1] + 1).gather(session),
            event_type=pl.when(is_product).then(pl.lit("event_product")).otherwise(pl.lit("pageview")),
            product_action=pl.Series([*ACTIONS, "purchase"]).gather(action),
            product_sku_hash=pl.when(is_product).then(self.skus.gather(product)),
            server_timestamp_epoch_ms=pl.Series(time),
            hashed_url=self.urls.gather(page),
        )
        found = rng.permutation(np.flatnonzero((action == DETAIL) & ~crawling))[: count // EVENTS_A_SEARCH]
        return rows[rng.permutation(count)], self._searches(rows[found], product[found])

    def _searches(self, views: pl.DataFrame, products: NDArray[np.int64]) -> pl.DataFrame:
        clicked, shown = (pl.Series(self.rng.random(len(products))) < share for share in (0.25, 0.75))
        other = self.skus.gather((products + 1) % self.size)
        return views.select(
            "session_id_hash",
            query_vector=self._vectors(products, 0),
            clicked_skus_hash=pl.when(clicked & shown).then(pl.format("['{}']", "product_sku_hash")),
            product_skus_hash=pl.when(shown).then(pl.format("['{}', '{}']", "product_sku_hash", other)),
            server_timestamp_epoch_ms=pl.col("server_timestamp_epoch_ms") - 500,
        )

    def _heavy_tail(self, size: int, count: int) -> NDArray[np.int64]:
        """Ranks below `size`, each drawn in proportion to 1 / (rank + 10)."""
        return (10 * (1 + size / 10) ** self.rng.random(count) - 10).astype(np.int64).clip(0, size - 1)

    def _vectors(self, products: NDArray[np.int64], space: int) -> pl.Series:
        noise = self.rng.normal(0, 0.06, (len(products), DIMENSIONS))
        numbers = pl.Series((self.centres[space, products // CATEGORY_SIZE] + noise).astype(np.float32))
        return "[" + numbers.cast(pl.List(pl.String)).list.join(", ") + "]"

    def _hashes(self, count: int) -> pl.Series:
        return pl.Series([self.rng.bytes(32 * int(count)).hex("\n", 32)]).str.split("\n").explode()


def _latest(marked: NDArray[np.bool_]) -> NDArray[np.int64]:
    """For each row, the latest marked row up to it."""
    return np.maximum.accumulate(np.arange(len(marked)) * marked)
