from hypothesis import settings
from hypothesis import strategies as st

from recommender.logs import events_frame
from recommender.model import Model
from recommender.recipe import DEFAULT
from recommender.scored import unpack
from recommender.session import advance
from schemas.events import EVENT_TYPES, Event
from schemas.sessions import Session

START = 1_700_000_000_000

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def visit(*steps, session="s", start=START, gap=10_000):
    """Events from steps such as "A" (a view), "cart A" or "search red hat"."""
    events = []
    for number, step in enumerate(steps):
        kind, _, subject = step.partition(" ") if " " in step else ("view", "", step)
        field = {"search": "query", "page": "url"}.get(kind, "sku")
        events.append(Event(session, start + number * gap, kind, **{field: subject}))
    return events


def state(events):
    """The session as its last request has it."""
    return advance(Session(), events)[-1].session


def taught(*visits, catalog=(), recipe=DEFAULT):
    """A model without a ranker that has learnt one session for each list of steps."""
    model = Model(recipe)
    model.upsert(catalog, live=False)
    events = [event for number, steps in enumerate(visits) for event in visit(*steps, session=f"t{number}")]
    model.apply(model.summarise(events_frame(events)))
    return model


def proposed(model, source, session):
    """What one source scores, in its order."""
    ids, scores = unpack(model.score([session]).candidates.visits.proposed[source].items)
    return {model.index.products.names[id]: float(score) for id, score in zip(ids, scores, strict=True)}


def features(model, session):
    batch = model.score([session])
    names = [model.index.products.names[id] for id in batch.candidates.rows["product"]]
    columns = zip(names, batch.features.T.tolist(), strict=True)
    return {name: dict(zip(model.features.names, column, strict=True)) for name, column in columns}


def event_lists(sessions="s", size=30, times=12):
    def event(session, time, kind, subject):
        field = {"search": "query", "page": "url"}.get(kind, "sku")
        return Event(session, START + time * 400_000, kind, **{field: subject})

    kinds = st.sampled_from([*EVENT_TYPES, "view", "view", "view"])
    parts = st.sampled_from(sessions), st.integers(0, times), kinds, st.sampled_from("ABCDEF")
    return st.lists(st.builds(event, *parts), min_size=1, max_size=size)
