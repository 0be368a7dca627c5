"""A generated outdoor-and-home shop, with structure planted in it for a recommender to find."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from recommender.logs import EVENTS, Log, in_order
from recommender.logs.columns import VECTOR
from recommender.logs.order import one_row_a_sku
from schemas.events import DAY_MS

START_MS = 1_704_067_200_000  # 1 January 2024

# What it is, its category, its usual price, and what people buy with it.
KINDS = (
    ("Backpack", "Outdoor/Hiking/Packs", 90, "Water Bottle"),
    ("Water Bottle", "Outdoor/Hiking/Drinkware", 22, "Backpack"),
    ("Hiking Boots", "Clothing/Footwear/Boots", 140, "Wool Socks"),
    ("Wool Socks", "Clothing/Footwear/Socks", 16, "Hiking Boots"),
    ("Tent", "Outdoor/Camping/Tents", 260, "Sleeping Bag"),
    ("Sleeping Bag", "Outdoor/Camping/Sleep", 130, "Headlamp"),
    ("Headlamp", "Outdoor/Camping/Lighting", 35, "Tent"),
    ("Camp Stove", "Outdoor/Camping/Cooking", 70, "Skillet"),
    ("Rain Jacket", "Clothing/Outerwear/Jackets", 150, "Beanie"),
    ("Beanie", "Clothing/Accessories/Hats", 24, "Rain Jacket"),
    ("Skillet", "Home/Kitchen/Cookware", 48, "Chef's Knife"),
    ("Chef's Knife", "Home/Kitchen/Knives", 75, "Skillet"),
    ("Kettle", "Home/Coffee/Brewing", 55, "Coffee Beans"),
    ("Coffee Beans", "Home/Coffee/Beans", 14, "Mug"),
    ("Mug", "Home/Coffee/Mugs", 15, "Coffee Beans"),
    ("Blanket", "Home/Living/Textiles", 80, "Candle"),
    ("Candle", "Home/Living/Candles", 18, "Blanket"),
    ("Table Lamp", "Home/Living/Lighting", 65, "Blanket"),
    ("Planter", "Home/Garden/Pots", 28, "Watering Can"),
    ("Watering Can", "Home/Garden/Tools", 26, "Planter"),
)
RANGES = (
    *("Trail", "Summit", "Harbor", "Meadow", "Alpine", "Cedar", "Canyon", "Fjord", "Ember", "Tundra"),
    *("Willow", "Granite", "Coastal", "Aurora", "Juniper", "Prairie", "Glacier", "Heather", "Dune", "Moss"),
)
BRANDS = ("Northfold", "Pine & Pebble", "Kestrel Works", "Hearthline", "Oxbow Supply")
SIZED = ("Hiking Boots", "Rain Jacket")
SIZES = ("S", "M", "L")
USED_UP = ("Coffee Beans", "Candle", "Wool Socks")
VECTOR_LENGTH = 16
EVENTS_A_SESSION = 5.8  # on average

Ints = NDArray[np.int64]


def generate_shop(
    sessions: int = 5000,
    products: int = 200,
    seed: int = 0,
    *,
    days: int = 42,
    start_ms: int = START_MS,
    vectors: bool = False,
) -> Log:
    """Products sold in sizes have a SKU for each size, so the catalog has more rows than `products`."""
    shop = _Shop(products, np.random.default_rng(seed), vectors)
    events = _Visits(shop, sessions, days, start_ms).events().cast({pl.String: pl.Categorical})
    return Log(in_order(events), one_row_a_sku(shop.catalog))


def viewed_after(product: Any, products: int) -> Any:
    """The product most often viewed next: the same kind in the next range. Products count from 0."""
    following = product + len(KINDS)
    return np.where(following < products, following, product % len(KINDS))


def bought_with(product: Any, products: int) -> Any:
    """The product most often added to an order: the companion kind in the same range."""
    names = [kind[0] for kind in KINDS]
    companion = np.array([names.index(kind[3]) for kind in KINDS])
    return (product - product % len(KINDS) + companion[product % len(KINDS)]) % products


class _Shop:
    def __init__(self, size: int, rng: np.random.Generator, vectors: bool) -> None:
        self.size, self.rng = size, rng
        line, kind = np.divmod(np.arange(size), len(KINDS))
        edition, style = np.divmod(line, len(RANGES))
        name, category, price, _ = (pl.Series(column).gather(kind) for column in zip(*KINDS, strict=True))
        self.names = name
        suffix = pl.Series([f" {number + 1}" if number else "" for number in edition])
        products = pl.DataFrame(
            {
                "id": [f"P{number:04}" for number in range(size)],
                "title": pl.Series(RANGES).gather(style) + " " + name + suffix,
                "category": category,
                "brand": pl.Series(BRANDS).gather(line % len(BRANDS)),
                "price": np.ceil(price.to_numpy() * rng.lognormal(0, 0.25, size)) - 0.05,
                "size": [SIZES if sized else ("",) for sized in name.is_in(SIZED)],
            }
        )
        self.titles = products["title"]
        self.sizes = products["size"].list.len().to_numpy().astype(np.int64)
        self.first_row = np.cumsum(self.sizes) - self.sizes
        weight = rng.permutation(1 / np.arange(4, size + 4) ** 0.9)
        self.popularity = weight / weight.sum()
        self.meanings = None
        if vectors:
            centres = np.random.default_rng(0).normal(size=(2, len(KINDS) + len(RANGES), VECTOR_LENGTH))
            noise = rng.normal(0, 0.2, (2, size, VECTOR_LENGTH))
            both = (centres[:, kind] + 0.5 * centres[:, len(KINDS) + style] + noise).round(3)
            self.meanings, looks = (pl.Series(each).cast(VECTOR) for each in both)
            products = products.with_columns(description_vector=self.meanings, image_vector=looks)
        sized = pl.col("size") != ""
        self.catalog = products.explode("size").with_columns(
            sku=pl.when(sized).then(pl.format("{}-{}", "id", "size")).otherwise("id"),
            group_id=pl.when(sized).then("id"),
            title=pl.when(sized).then(pl.format("{} ({})", "title", "size")).otherwise("title"),
        )

    def popular(self, count: int) -> Ints:
        return self.rng.choice(self.size, count, p=self.popularity)


class _Visits:
    """Walks all sessions through the shop together, one step at a time."""

    def __init__(self, shop: _Shop, count: int, days: int, start_ms: int) -> None:
        self.shop, self.rng = shop, shop.rng
        self.parts = [EVENTS.to_frame()]
        self.ids = pl.Series([f"s{number:06}" for number in range(count)], dtype=pl.String)
        self.everyone = np.arange(count)
        # A quarter of the visits are by regulars, who come at their own hour for their own staple.
        regulars = count // 30 + 1
        self.user = self.rng.integers(regulars, size=count)
        self.known = self.rng.random(count) < 0.25
        self.user_ids = pl.Series([f"u{number:04}" for number in self.user], dtype=pl.String)
        self.user_ids = self.user_ids.scatter(np.flatnonzero(~self.known), None)
        staples = np.flatnonzero(shop.names.is_in(USED_UP).to_numpy())
        self.staple = self.rng.choice(staples if len(staples) else shop.size, regulars)[self.user]
        usual = np.where(
            self.known, self.rng.uniform(7, 22, regulars)[self.user], self.rng.normal(15, 4, count)
        )
        hour = (usual + self.rng.normal(0, 1, count)) % 24
        self.clock = start_ms + self.rng.integers(days, size=count) * DAY_MS + (hour * 3.6e6).astype(np.int64)
        self.product = shop.popular(count)

    def events(self) -> pl.DataFrame:
        self._arrive()
        carts, here = [], self.everyone
        while len(here):
            self._product_event(here, "view", self.product[here])
            carts += self._fill_cart(self._some(here, 0.09))
            here = self._some(here, 0.72)
            self._move_on(here)
        restocking = self._some(self.everyone[self.known], 0.6)
        for action in ("view", "cart"):
            self._product_event(restocking, action, self.staple[restocking])
        self._check_out([*carts, (restocking, self.staple[restocking])], restocking)
        return pl.concat(self.parts, how="diagonal")

    def _arrive(self) -> None:
        self._add(self._some(self.everyone, 0.3), "page", url=pl.lit("/"))
        browsing = self._some(self.everyone, 0.25)
        category = self.shop.catalog["category"].gather(self.shop.first_row[self.product[browsing]])
        self._add(browsing, "page", url="/c/" + category.str.to_lowercase())
        self._search(self._some(self.everyone, 0.15))

    def _search(self, who: Ints) -> None:
        wanted, shop = self.product[who], self.shop
        exact = pl.Series(self.rng.random(len(who)) < 0.4)
        query = shop.titles.gather(wanted).zip_with(exact, shop.names.gather(wanted)).str.to_lowercase()
        vector = {} if shop.meanings is None else {"query_vector": shop.meanings.gather(wanted)}
        self._add(who, "search", query=query, **vector)

    def _move_on(self, who: Ints) -> None:
        size, now = self.shop.size, self.product[who]
        same_kind = (now + len(KINDS) * self.rng.integers(1, len(RANGES), len(who))) % size
        ways = [viewed_after(now, size), bought_with(now, size), same_kind, self.shop.popular(len(who))]
        way = self.rng.choice(len(ways), len(who), p=[0.4, 0.2, 0.25, 0.15])
        self.product[who] = np.choose(way, ways)
        self._search(self._some(who[way == 3], 0.4))

    def _fill_cart(self, who: Ints) -> list[tuple[Ints, Ints]]:
        self._product_event(who, "cart", self.product[who])
        regretting = self._some(who, 0.12)
        self._product_event(regretting, "remove", self.product[regretting])
        keeping = np.setdiff1d(who, regretting)
        adding = self._some(keeping, 0.45)
        extra = bought_with(self.product[adding], self.shop.size)
        self._product_event(adding, "cart", extra)
        return [(keeping, self.product[keeping]), (adding, extra)]

    def _check_out(self, carts: list[tuple[Ints, Ints]], determined: Ints) -> None:
        who, product = (np.concatenate(column) for column in zip(*carts, strict=True))
        buyers = np.union1d(self._some(np.unique(who), 0.6), determined)
        self._add(buyers, "page", url=pl.lit("/checkout"))
        self.clock[buyers] += 45_000
        paid = np.isin(who, buyers)
        self._product_event(who[paid], "purchase", product[paid])

    def _product_event(self, who: Ints, action: str, product: Ints) -> None:
        size = np.where(self.known[who], self.user[who], who) % self.shop.sizes[product]
        rows = self.shop.catalog.select("sku", "price")[self.shop.first_row[product] + size]
        paid = {"price": rows["price"], "quantity": pl.lit(1.0)} if action == "purchase" else {}
        self._add(who, action, sku=rows["sku"], **paid)

    def _add(self, who: Ints, action: str, **fields: pl.Series | pl.Expr) -> None:
        if action != "purchase":  # an order's lines share one timestamp
            self.clock[who] += 1000 + self.rng.lognormal(10, 0.7, len(who)).astype(np.int64)
        rows = {"session_id": self.ids[who], "timestamp": self.clock[who], "user_id": self.user_ids[who]}
        self.parts.append(pl.DataFrame(rows).with_columns(type=pl.lit(action, EVENTS["type"]), **fields))

    def _some(self, who: Ints, share: float) -> Ints:
        return who[self.rng.random(len(who)) < share]
