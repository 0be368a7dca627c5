"""Category, brand and price, against those of the latest product and of the whole session."""

import numpy as np

from recommender.index.shelf import PATH_DEPTH
from recommender.kernels import Array, kernel, prefetch
from recommender.ranking.fusion import Candidates
from recommender.scored import id_of, score_of

NAMES = [
    "category",
    "category_prefix",
    "category_match",
    "category_interest",
    "brand_match",
    "brand_interest",
    "price_decile",
    "price_decile_step",  # its value holds equality and sign as well as distance
    "price_ratio",
    "price_distance",
]
_BREADTH = 6


def fill(candidates: Candidates, out: Array) -> None:
    visits, shelf = candidates.visits, candidates.visits.index.shelf
    if len(shelf.categories) > 1 or len(shelf.brands) > 1 or len(shelf.deciles):
        _fill(
            candidates.offsets,
            candidates.rows,
            *visits.interest,
            *visits.latest,
            shelf.facts,
            shelf.paths,
            out,
        )


@kernel
def _fill(
    offsets: Array,
    rows: Array,
    interest_offsets: Array,
    interest: Array,
    latest_offsets: Array,
    latest: Array,
    facts: Array,
    paths: Array,
    out: Array,
) -> None:
    categories, brands = np.empty(_BREADTH, np.int32), np.empty(_BREADTH, np.int32)
    weights = np.empty(_BREADTH, np.float32)
    for row in rows:
        prefetch(facts, row["product"], 1)
    for session in range(len(offsets) - 1):
        last = facts[
            id_of(latest[latest_offsets[session]])
            if latest_offsets[session + 1] > latest_offsets[session]
            else 0
        ]
        price, priced = 0.0, 0.0
        for at in range(_BREADTH):
            item = interest_offsets[session] + at
            weights[at] = 0
            if item < interest_offsets[session + 1]:
                own, weights[at] = facts[id_of(interest[item])], score_of(interest[item])
                categories[at], brands[at] = own["category"], own["brand"]
                price, priced = (
                    price + own["log_price"] * weights[at],
                    priced + (own["decile"] > 0) * weights[at],
                )
        for at in range(offsets[session], offsets[session + 1]):
            product = facts[rows[at]["product"]]
            category, brand, decile = product["category"], product["brand"], product["decile"]
            same_category = same_brand = np.float32(0)
            for each in range(_BREADTH):
                same_category += weights[each] * (categories[each] == category)
                same_brand += weights[each] * (brands[each] == brand)
            if category:
                out[0, at], out[3, at] = category, same_category
                if last["category"]:
                    shared = longer = 0
                    for level in range(PATH_DEPTH):
                        one, other = paths[category, level], paths[last["category"], level]
                        shared += (one == other) & (one > 0)
                        longer += (one | other) > 0
                    out[1, at], out[2, at] = shared / longer, category == last["category"]
            if brand:
                out[5, at] = same_brand
                if last["brand"]:
                    out[4, at] = brand == last["brand"]
            if decile:
                out[6, at] = decile
                if last["decile"]:
                    out[7, at], out[8, at] = decile - last["decile"], product["log_price"] - last["log_price"]
                if priced:
                    out[9, at] = abs(product["log_price"] - price / priced)
