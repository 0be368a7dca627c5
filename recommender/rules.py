"""Turns a ranking into the list that a shopper sees. Pushes, reads and evaluation all come through here."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from sys import maxsize
from time import time

from recommender.catalog import Catalog
from recommender.reasons import reason
from schemas.delivery import ListOptions, RankedList
from schemas.lists import CAUSES, NO_ANCHOR, Item, Ranking, Reason, Recommendations
from schemas.products import Product
from schemas.settings.rules import RuleSettings

NO_RULES = RuleSettings()
NO_OPTIONS = ListOptions()
BESTSELLERS = 500
"""A refill tries this many products in order of popularity, then goes shelf by shelf."""

_PINNED, _POPULAR = CAUSES.index("pinned"), CAUSES.index("popular")

Row = tuple[str, float, int, int]
"""A candidate's product, score, cause and anchor."""


def deliver(
    ranking: Ranking,
    catalog: Catalog,
    rules: RuleSettings = NO_RULES,
    options: ListOptions = NO_OPTIONS,
    held: Mapping[str, int] | None = None,
    *,
    variants: Mapping[str, str] | None = None,
    refill: bool = True,
    funnel: Counter[str] | None = None,
) -> list[Item]:
    """Exactly min(limit, eligible) distinct products: pins, the ranking, then the rest of the catalog.

    A product that the catalog lacks is eligible. One with a capacity must be in `held`; None ignores
    capacity. `variants` are the shopper's own. `funnel` counts the candidates that each filter removed.
    """
    limit = options.limit or rules.list_length
    offers, blocked = catalog.offers, rules.blocked
    barred = _barred(ranking, catalog, options)
    shelves = _Shelves(rules, options.category)
    picky = shelves.picky
    rows = _ranked(ranking, catalog, rules)
    if refill:
        rows = chain(rows, _refill(ranking, catalog, shelves))
    reasons: dict[int, Reason] = {}
    items: list[Item] = []
    for product, score, cause, anchor in rows:
        offer = offers.get(product)
        if offer is None:  # Perhaps a variant: one that is pinned, or was grouped after the ranking.
            sku, product = product, catalog.product(product)
            offer = catalog.offer(product, sku)
        elif variants and product in variants:
            offer = catalog.offer(product, variants[product])
        if product in barred:
            removed_by = barred[product]
        elif blocked and not blocked.isdisjoint(catalog.names(product)):
            removed_by = "blocked"
        elif offer is None:
            removed_by = "unavailable"
        elif offer.capacity and held is not None and not 0 < held.get(offer.sku, 0) <= offer.capacity:
            removed_by = "capacity"
        elif not (picky and (removed_by := shelves.take(offer))):
            why = reasons.get(key := cause << 8 | anchor)
            if why is None:
                why = reasons[key] = _reason(cause, anchor, ranking, catalog, variants)
            items.append(Item(offer.sku, score, why))
            if len(items) == limit:
                break
            barred[product] = ""
            continue
        if funnel is not None and removed_by:
            funnel[removed_by] += 1
            barred[product] = ""
    return items


def present(
    ranked: RankedList, catalog: Catalog, rules: RuleSettings, options: ListOptions = NO_OPTIONS
) -> Recommendations:
    """A stored list as it may be shown at this moment."""
    held, refill = holds(ranked, rules), ranked.trigger != "welcome"
    items = deliver(ranked.ranking, catalog, rules, options, held, variants=ranked.variants, refill=refill)
    return Recommendations(
        ranked.session_id,
        ranked.timestamp,
        ranked.revision,
        ranked.trigger,
        ranked.model,
        ranked.fallback,
        items,
        ranked.arm,
    )


def delivery_funnel(ranked: RankedList, catalog: Catalog, rules: RuleSettings) -> dict[str, int]:
    """How many of a stored list's candidates and pins each filter leaves."""
    removed: Counter[str] = Counter()
    ranking, everything = ranked.ranking, ListOptions(limit=maxsize)
    kept = deliver(ranking, catalog, rules, everything, holds(ranked, rules), refill=False, funnel=removed)
    left = len(kept) + removed.total()
    funnel = {"stored and pinned": left}
    for name in ("bought", "blocked", "unavailable", "capacity", "category cap", "brand cap"):
        funnel[f"after {name}"] = left = left - removed[name]
    return funnel


def holds(ranked: RankedList, rules: RuleSettings) -> Mapping[str, int] | None:
    """The list's reservations, unless they have expired. None if the shop reserves nothing."""
    if not rules.hold_seconds:
        return None
    return ranked.held if ranked.held and time() * 1000 < ranked.held_until else {}


def _reason(
    cause: int, anchor: int, ranking: Ranking, catalog: Catalog, variants: Mapping[str, str] | None
) -> Reason:
    if anchor == NO_ANCHOR:
        return reason(cause)
    product = ranking.seen[anchor]
    led = (variants and catalog.entries.get(variants.get(product, ""))) or catalog.describe(product)
    return reason(cause, led.sku, led.title)


def _barred(ranking: Ranking, catalog: Catalog, options: ListOptions) -> dict[str, str]:
    """The products that may not be shown, each with the filter that says so."""
    barred: dict[str, str] = {}
    for name, names in (
        ("seen", ranking.seen if options.unseen else ()),
        ("excluded", options.exclude),
        ("bought", ranking.bought),
    ):
        if names:
            barred.update(dict.fromkeys(map(catalog.product, names), name))
    return barred


def _ranked(ranking: Ranking, catalog: Catalog, rules: RuleSettings) -> Iterable[Row]:
    """The pins, then the candidates with boosts applied. Scores never rise along the way."""
    scores = ranking.scores
    rows: Iterable[Row] = zip(ranking.products, scores, ranking.causes, ranking.anchors, strict=True)
    if rules.boost:
        # Scores have no scale, so a boost acts on the position, and each position keeps its score.
        boost = rules.boost
        factors = {
            product: boost[name]
            for product in ranking.products
            for name in catalog.names(product)
            if name in boost
        }
        moved = sorted(enumerate(rows, 1), key=lambda at: (at[0] / factors.get(at[1][0], 1), -at[0]))
        rows = ((row[0], score, row[2], row[3]) for (_, row), score in zip(moved, scores, strict=True))
    if rules.pin:
        top = scores[0] if scores else 0.0
        rows = chain([(name, top, _PINNED, NO_ANCHOR) for name in rules.pin], rows)
    return rows


def _refill(ranking: Ranking, catalog: Catalog, shelves: "_Shelves") -> Iterator[Row]:
    score = ranking.scores[-1] if ranking.scores else 0.0
    for product in chain(islice(catalog.offers, BESTSELLERS), shelves.browse(catalog)):
        yield product, score, _POPULAR, NO_ANCHOR


class _Shelves:
    """The rules on categories and brands, and how much of each one list has taken."""

    __slots__ = ("_brands", "_categories", "_rules", "_wanted", "picky")

    def __init__(self, rules: RuleSettings, category: str | None) -> None:
        self.picky = bool(category or rules.max_per_category or rules.max_per_brand)
        self._rules = rules
        self._wanted = _path(category) if category else None
        self._categories: dict[str | None, int] = {}
        self._brands: dict[str | None, int] = {}

    def take(self, offer: Product) -> str:
        """Count the offer in, or name the filter that keeps it out."""
        category, brand = offer.category, offer.brand
        if not (removed_by := self._against(category, brand)):
            if category:
                self._categories[category] = self._categories.get(category, 0) + 1
            if brand:
                self._brands[brand] = self._brands.get(brand, 0) + 1
        return removed_by

    def browse(self, catalog: Catalog) -> Iterator[str]:
        """Every product that could still be taken, at no cost for the shelves that are closed."""
        for category, brands in catalog.shelves.items():
            if self._against(category, None):
                continue
            for brand, shelf in brands.items():
                for product in shelf:
                    if self._against(category, brand):
                        break
                    yield product

    def _against(self, category: str | None, brand: str | None) -> str:
        if self._wanted and not (category and _path(category).startswith(self._wanted)):
            return "other category"
        if self._categories.get(category, 0) == self._rules.max_per_category:
            return "category cap"
        if self._brands.get(brand, 0) == self._rules.max_per_brand:
            return "brand cap"
        return ""


def _path(category: str) -> str:
    return category.strip("/") + "/"
