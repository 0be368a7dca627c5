"""Small rankings and lists whose right answer is obvious."""

from schemas.delivery import RankedList
from schemas.lists import CAUSES, NO_ANCHOR, Ranking


def ranking(products, seen=(), bought=(), scores=None, cause="similar_visits", anchor=NO_ANCHOR):
    count = len(products)
    scores = scores or [float(count - at) for at in range(count)]
    causes = bytes([CAUSES.index(cause)] * count)
    return Ranking(list(products), list(scores), causes, bytes([anchor] * count), list(seen), list(bought))


def ranked(session_id, products, revision=1, trigger="update", arrived=0.0, **more):
    ranks = ranking(products, **more)
    return RankedList(session_id, 1000, revision, trigger, "model", False, ranks, arrived=arrived)


def skus(items):
    return [item["sku"] if isinstance(item, dict) else item.sku for item in items]
