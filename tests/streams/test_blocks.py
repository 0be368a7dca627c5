import math
import random
from itertools import pairwise

import pytest
from aiokafka.partitioner import DefaultPartitioner
from msgspec import json

from recommender.session import advance
from schemas.codec import MAX_MESSAGE_BYTES, Rejection
from schemas.events import EVENT_TYPES, Event
from schemas.names import Names
from schemas.sessions import Session
from streams.blocks import OpenBlocks
from streams.merge import merge, without_floods
from streams.records import pack, unpack
from streams.requests import pack_requests, unpack_requests
from streams.writer import rejected

NAMES = Names("shop", 4)


def view(timestamp, sku, session="s"):
    return Event(session, timestamp, "view", sku)


def skus(closed):
    return [[event.sku for event in blocks.events] for blocks in closed]


def test_a_lone_event_waits_for_its_block_until_a_later_event_or_the_linger():
    blocks = OpenBlocks()
    assert blocks.add([view(1, "A")], False, 0, 0, closes_at=5) == []
    assert blocks.add([view(1, "B")], False, 1, 0, closes_at=6) == []
    assert skus(blocks.add([view(2, "C")], False, 2, 0, closes_at=7)) == [["A", "B"]]
    assert (blocks.close(6.9), blocks.oldest.offset) == ([], 2)
    assert (skus(blocks.close(7)), blocks.oldest) == ([["C"]], None)


def test_an_array_does_not_wait_and_completes_a_waiting_block():
    blocks = OpenBlocks()
    blocks.add([view(1, "A"), view(1, "X", session="other")], False, 0, 0, closes_at=5)
    assert skus(blocks.add([view(1, "B")], True, 1, 0, closes_at=5)) == [["A", "B"]]
    assert blocks.oldest.session_id == "other"


def test_expiry_counts_from_arrival_and_not_from_the_events_own_time():
    def triggers(*arrivals):
        closed = [
            OpenBlocks().add([view(n * 10**9, "A")], True, n, at, 0)[0] for n, at in enumerate(arrivals)
        ]
        return [request.trigger for request in merge({}, closed, session_seconds=10)]

    assert triggers(0, 9_000, 18_000, 28_001) == ["first_view", "update", "update", "first_view"]
    assert triggers(0, 20_000, 0) == ["first_view", "first_view"]


@pytest.mark.parametrize("seed", range(40))
def test_any_cutting_and_crashing_ends_in_the_same_state_with_the_newest_list_on_top(seed):
    """Follows the agent: requests go out, state is stored, and a crash goes back to a lingering block."""
    rng = random.Random(seed)
    events = [
        Event(
            rng.choice("st"),
            n // 3 + rng.choice([0, 0, 0, 5]),
            rng.choice(["view", *EVENT_TYPES[:5]]),
            rng.choice("ABC"),
        )
        for n in range(60)
    ]
    cuts = sorted({0, len(events), *rng.sample(range(len(events)), 35)})
    records = [(events[a:b], rng.random() < 0.3) for a, b in pairwise(cuts)]
    states, requests, blocks, offset = {}, [], OpenBlocks(), 0
    while offset < len(records):
        closed = blocks.add(*records[offset], offset, 0, closes_at=offset + rng.randrange(3))
        requests += merge(states, closed + blocks.close(offset), 60)
        offset += 1
        if blocks.oldest and rng.random() < 0.1:
            offset, blocks = blocks.oldest.offset, OpenBlocks()
    requests += merge(states, blocks.close(math.inf), 60)

    for session_id, state in states.items():
        whole = Session()
        last = advance(whole, [event for event in events if event.session_id == session_id])[-1]
        own = [request for request in requests if request.session_id == session_id]
        assert state.session == whole
        assert own[-1].session == last.session
        assert [request.revision for request in own] == sorted({request.revision for request in own})
        assert [request.trigger for request in own[1:]].count("first_view") == 0


def test_a_flood_is_cut_to_its_first_view_and_its_newest_request():
    flood = advance(Session(), [view(n, "A") for n in range(101)])
    person = advance(Session(), [view(n, "A", "person") for n in range(100)])
    assert without_floods(flood + person) == [flood[0], flood[-1], *person]


def test_a_session_lies_where_java_and_aiokafka_put_its_key():
    for session_id in ("{a}:*/", "сессия", *(str(7**n) for n in range(200))):
        assert NAMES.partition(session_id) == DefaultPartitioner()(
            session_id.encode(), [0, 1, 2, 3], [0, 1, 2, 3]
        )
        assert NAMES.key("list", session_id).startswith(f"shop:{{{NAMES.partition(session_id)}}}:")


def test_only_keyed_events_in_their_own_partition_are_placed():
    value, home = json.encode(view(1, "A")), NAMES.partition("s")
    assert unpack(NAMES, home, b"s", value, 1).placed == [view(1, "A")]
    assert unpack(NAMES, home, None, value, 1).misplaced == [view(1, "A")]
    assert unpack(NAMES, (home + 1) % 4, b"s", value, 1).misplaced == [view(1, "A")]


@pytest.mark.parametrize("block_size", [7, 25_000])
def test_records_fit_the_limits_and_never_call_a_cut_block_whole(block_size):
    events = [view(n // block_size, f"product {n}") for n in range(25_000)]
    found = []
    for record in pack(NAMES, events, whole=True):
        contents = unpack(NAMES, record.partition, record.key, record.value, 0)
        found += contents.placed
        assert contents.whole == (len(found) % block_size == 0 or len(found) == len(events))
    assert found == events


def test_the_largest_requests_fit_in_records():
    text, vector = "\N{GRINNING FACE}" * 2048, (0.5,) * 4096
    events = [Event("s", n, "purchase", text[:256]) for n in range(100)] + [view(100, "A")]
    events += [
        Event("s", n, kind, None, None, text, vector, text)
        for n in range(101, 160)
        for kind in ("search", "page")
    ]
    requests = advance(Session(), events)[-3:]
    records = list(pack_requests(NAMES, 0, requests))
    assert all(len(record.value) < MAX_MESSAGE_BYTES * 0.9 for record in records)
    assert [each for record in records for each in unpack_requests(record.key, record.value)] == requests


def test_a_message_full_of_bad_events_makes_few_records():
    records = rejected(NAMES, "gateway", [Rejection(n, "null") for n in range(10_000)])
    assert len(records) == 101
    assert json.decode(records[-1].value)["reason"].startswith("9,900 more")


@pytest.mark.parametrize("users", [("zoe", "bob"), ("bob", "zoe")])
def test_a_session_that_two_users_share_is_ranked_with_the_history_of_neither(users):
    states, blocks, named = {}, OpenBlocks(), []
    for at, user in enumerate([*users, users[0], None]):
        closed = blocks.add([Event("s", at, "view", "A", user)], True, at, 0, 0)
        named += [request.session.user_id for request in merge(states, closed, 3600)]
    assert named == [users[0], "", "", ""]
    assert (states["s"].session.user_id, set(states["s"].users)) == ("", set(users))
