import pytest
from engine_support import event_lists, seeded, visit
from hypothesis import given
from hypothesis import strategies as st

from recommender.session import MAX_PAGES, MAX_PURCHASES, MAX_STEPS, advance
from schemas.events import Event
from schemas.sessions import Session


def triggers(events):
    return [request.trigger for request in advance(Session(), events)]


@seeded
@given(event_lists(), st.randoms(use_true_random=False))
def test_order_inside_a_block_and_duplicates_change_no_request(events, random):
    mixed = events + random.sample(events, len(events) // 2)
    random.shuffle(mixed)
    assert advance(Session(), mixed) == advance(Session(), events)


@seeded
@given(event_lists(size=150, times=60), st.randoms(use_true_random=False))
def test_arrival_order_changes_neither_the_state_nor_the_last_request(events, random):
    in_order, one_by_one = Session(), Session()
    expected = advance(in_order, events)
    arrivals = random.sample(events * 2, 2 * len(events))
    requests = [request for event in arrivals for request in advance(one_by_one, [event])]
    assert one_by_one == in_order
    assert [request.session for request in requests[-1:]] == [request.session for request in expected[-1:]]
    assert [request.trigger for request in requests].count("first_view") <= 1


@seeded
@given(event_lists())
def test_events_after_a_request_change_nothing_about_it(events):
    for request in advance(Session(), events):
        so_far = [event for event in events if event.timestamp <= request.session.timestamp]
        assert advance(Session(), so_far)[-1] == request


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["page /", "search hat", "cart A"], []),
        (["page /", "cart A", "A", "B"], ["first_view", "update"]),
        (["A", "page /", "search hat", "remove A"], ["first_view", "update", "update"]),
        (["purchase A", "B"], ["update"]),
        (["view ", "A"], ["first_view"]),
    ],
)
def test_the_first_view_rule(steps, expected):
    assert triggers(visit(*steps)) == expected


def test_a_purchase_in_the_first_view_block_bars_it():
    assert triggers(visit("A", "purchase B", gap=0)) == ["update"]


def test_latecomers_cause_one_update_as_of_the_newest_block():
    session, events = Session(), visit("A", "B", "C", "D")
    advance(session, events[2:])
    (request,) = advance(session, events[:2])
    assert (request.trigger, request.session.timestamp) == ("update", events[-1].timestamp)
    assert advance(session, events) == []


def test_a_crawler_has_a_bounded_state():
    session = Session()
    kinds = ("view", "purchase", "page")
    advance(session, [Event("s", time, kinds[time % 3], f"p{time}") for time in range(3000)])
    assert tuple(map(len, (session.steps, session.purchases, session.pages))) == (
        MAX_STEPS,
        MAX_PURCHASES,
        MAX_PAGES,
    )
    assert (session.first_event, session.first_view, session.first_purchase) == (0, 0, 1)
