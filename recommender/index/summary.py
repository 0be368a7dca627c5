"""Sums up events as a delta: the slow half of learning, which scorers never run."""

import numpy as np
import polars as pl

from recommender.index.baskets import BASKET_HALF_LIFE, BASKET_SIZE, MAX_BASKETS
from recommender.index.delta import Delta, Links
from recommender.index.index import Index
from recommender.index.popularity import COUNTS
from recommender.index.relation import ANY, Relation
from recommender.index.table import EDGE, SUM, edges_of, gather, heaviest
from recommender.index.trail import Trail, trail_of
from recommender.kernels import Array, kernel
from recommender.scored import id_of
from schemas.events import DAY_MS


def summarise(index: Index, events: pl.DataFrame, counted: pl.DataFrame) -> Delta:
    """What `events` teach, less what `counted` taught: so an event counts once, however often it comes."""
    trail = trail_of(events, counted, index.product)
    # Quantiles, so that a stray date cannot make everything else look old.
    start, time = np.quantile(trail.start, (0.01, 0.99)).astype(int).tolist() if len(trail.start) else (0, 0)
    start = max(start, time - len(np.unique(trail.start // DAY_MS)) * DAY_MS)  # Empty days age nothing.
    age = np.maximum((time - trail.start) / DAY_MS, -1.0)

    def weights(half_life: float) -> Array:
        faded: Array = trail.sign * 0.5 ** (age / (half_life or np.inf))
        return faded

    sessions, products = trail.distinct(np.isin(trail.kind, ANY))
    sizes = np.bincount(sessions, minlength=len(trail.start)).clip(1)
    # Rounded, or each new product of a long session would change the weight of all its earlier edges.
    lengths = np.where(sizes > 4, 2 ** (np.round(2 * np.log2(sizes)) / 2), sizes)
    graphs = {
        relation.name: _links(index, trail, relation, weights(relation.half_life) / lengths**relation.damping)
        for relation in index.relations
    }

    is_basket = (sizes > 1) & (sizes <= BASKET_SIZE)
    learnt = np.flatnonzero(is_basket & (trail.sign > 0))[-MAX_BASKETS:]
    held = np.isin(sessions, learnt)
    shares = (weights(BASKET_HALF_LIFE) / np.sqrt(sizes))[sessions[held]]
    baskets = edges_of(np.searchsorted(learnt, sessions[held]), products[held], shares)

    counts = np.zeros((len(trail.products), len(COUNTS)), np.float32)
    onward = _is_onward(trail)
    for column, count in enumerate(COUNTS.values()):
        sessions, products = trail.distinct(np.isin(trail.kind, count.kinds) & (onward | (not count.onward)))
        counts[:, column] = np.bincount(products, weights(count.half_life)[sessions], len(counts))

    owners, retracted = trail.owner[learnt], trail.owner[is_basket & (trail.sign < 0)]
    arrays = (counts, baskets, owners, retracted)
    return Delta(start, time, trail.products, graphs, *(array.tobytes() for array in arrays))


def _is_onward(trail: Trail) -> Array:
    """Whether each event is on another product than those of its session's first product block."""
    is_product = trail.product >= 0
    first_block = np.full(len(trail.start), np.iinfo(np.int32).max)
    np.minimum.at(first_block, trail.session[is_product], trail.block[is_product].astype(np.int64))
    pairs = pl.Series((trail.session.astype(np.int64) << 32) | trail.product.clip(0))
    landed = pairs.filter(is_product & (trail.block == first_block[trail.session]))
    return ~pairs.is_in(landed.implode()).to_numpy()


def _links(index: Index, trail: Trail, relation: Relation, session_weights: Array) -> Links:
    if relation.key == "user":
        is_target = np.isin(trail.kind, relation.targets)
        sessions, products = trail.distinct(is_target & (trail.user[trail.session] >= 0))
        edges = edges_of(trail.user[sessions], products, session_weights[sessions], trail.sign[sessions])
        return Links(trail.users, edges.tobytes())
    is_origin = np.isin(trail.kind, relation.origins)
    if relation.key == "url":
        names, keys = trail.urls, trail.url
    elif relation.key == "category":
        categories = [index.category(product) for product in trail.products]
        names = sorted(set(categories) - {""})
        positions = {name: at for at, name in enumerate(names)}
        keys = np.array([*(positions.get(name, -1) for name in categories), -1], np.int32)[trail.product]
        keys = np.where(is_origin, keys, -1)
    else:
        names, keys = trail.products, np.where(is_origin, trail.product, -1)
    origins = np.flatnonzero(keys >= 0)
    origins = np.sort((keys[origins].astype(np.int64) << 32) | origins) & 0xFFFFFFFF  # by key, then in order
    bounds = np.searchsorted(keys[origins], np.arange(len(names) + 1))
    edges = np.empty(min(len(names), len(origins)) * relation.width, EDGE)
    distances = np.arange(relation.ahead + relation.behind + 1.0).clip(1) ** -relation.block_power
    found = _pair_up(
        origins,
        bounds,
        (trail.session, trail.time, trail.block, trail.product),
        np.where(np.isin(trail.kind, relation.targets), trail.product, -1),
        (session_weights, trail.sign, distances),
        (relation.ahead, relation.behind, relation.width, relation.support),
        (relation.max_gap * 1000, relation.gap_scale * 1000),
        np.zeros(len(trail.products), SUM),
        edges,
    )
    return Links(None if relation.key == "product" else names, edges[:found].tobytes())


@kernel
def _pair_up(
    origins: Array,
    bounds: Array,
    events: tuple[Array, Array, Array, Array],
    targets: Array,
    weights: tuple[Array, Array, Array],
    limits: tuple[int, int, int, int],
    gaps: tuple[float, float],
    sums: Array,
    edges: Array,
) -> int:
    """Write each key's heaviest edges, a key at a time, so that memory does not grow with the pairs."""
    session, time, block, product = events
    session_weights, signs, distances = weights
    ahead, behind, width, support = limits
    max_gap, gap_scale = gaps
    columns, best = np.empty(len(sums), np.int64), np.empty(len(sums))
    giver = np.empty(len(sums), np.int64)
    written = 0
    for key in range(len(bounds) - 1):
        found = 0
        for origin in origins[bounds[key] : bounds[key + 1]]:
            own = session[origin]
            for step, reach in ((1, ahead), (-1, behind)):
                at = origin + step
                while 0 <= at < len(session) and session[at] == own:
                    target, gap, apart = (
                        targets[at],
                        abs(time[at] - time[origin]),
                        abs(block[at] - block[origin]),
                    )
                    at += step
                    if apart > reach or gap > max_gap:
                        break
                    if target < 0 or target == product[origin] or gap == 0:
                        continue
                    weight = distances[apart] * (np.exp(-gap / gap_scale) if gap_scale else 1.0)
                    is_new = sums[target]["row"] != key + 1 or giver[target] != own
                    if is_new:
                        giver[target], best[target] = own, 0.0
                    gain = max(weight - best[target], 0.0)
                    best[target] += gain
                    found = gather(
                        sums, columns, found, key, target, gain * session_weights[own], signs[own] * is_new
                    )
        for item in columns[: heaviest(sums, columns[:found], width, support)]:
            edge, total = edges[written], sums[id_of(item)]
            edge["row"], edge["column"] = key, id_of(item)
            edge["weight"], edge["sessions"] = total["weight"], total["sessions"]
            written += 1
    return written
