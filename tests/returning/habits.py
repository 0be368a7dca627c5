"""Generated regulars with a planted habit."""

import numpy as np

from schemas.events import DAY_MS, Event

HOUR_MS = 3_600_000
MONDAY = 1_704_067_200_000  # 1 January 2024


def order(user, time, *skus, session=None):
    """A visit that buys these products or, without any, only looks in."""
    session = session or f"{user}@{time}"
    return [Event(session, time, "purchase", sku, user) for sku in skus] or [
        Event(session, time, "page", None, user)
    ]


def regulars(users=40, days=84, start=MONDAY):
    """Each buys coffee on morning visits and wine on evening ones, and now and then bread."""
    random, events = np.random.default_rng(0), []
    for user in range(users):
        for day in np.flatnonzero(random.random(days) < 0.4).tolist():
            hour, drink = (8, "coffee") if random.random() < 0.5 else (19, "wine")
            bread = ["bread"] * (random.random() < 0.2)
            events += order(f"user{user}", start + day * DAY_MS + hour * HOUR_MS, drink, *bread)
    return events
