import json

import msgpack
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.codec import MAX_AHEAD_MS, MAX_EVENTS, MAX_MESSAGE_BYTES, decode_events, defaults
from schemas.events import Event
from schemas.mapping import Mapping

NOW = 1_700_000_000_000
GOOD = {"session_id": "s", "timestamp": NOW, "type": "view", "sku": "A"}
EVENT = Event(**GOOD)
FORMATS = [lambda value: json.dumps(value).encode(), msgpack.packb]

each_format = pytest.mark.parametrize("encode", FORMATS, ids=["json", "msgpack"])
quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)

anything = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)
spoilt = st.builds(
    lambda name, value: GOOD | {name: value}, st.sampled_from(Event.__struct_fields__), anything
)


@each_format
def test_only_an_array_promises_whole_blocks(encode):
    one, array = decode_events(encode(GOOD), NOW), decode_events(encode([GOOD]), NOW)
    assert (one.events, one.whole, array.events, array.whole) == ([EVENT], False, [EVENT], True)


@each_format
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (None, "Expected `object`"),
        ([GOOD], "array"),
        (GOOD | {"type": "click"}, "type"),
        (GOOD | {"sku": 7}, "sku"),
        (GOOD | {"session_id": ""}, "session_id"),
        (GOOD | {"session_id": "x" * 257}, "256"),
        (GOOD | {"timestamp": "now"}, "timestamp"),
        (GOOD | {"timestamp": -1}, "timestamp"),
        (GOOD | {"timestamp": NOW + MAX_AHEAD_MS + 1}, "ahead"),
        (GOOD | {"query_vector": [0.0] * 4097}, "4096"),
        ({"session_id": "s", "type": "view"}, "timestamp"),
    ],
)
def test_a_bad_event_is_named_and_its_neighbours_kept(encode, bad, cause):
    decoded = decode_events(encode([GOOD, bad, GOOD]), NOW)
    [rejection] = decoded.rejections
    assert decoded.events == [EVENT, EVENT]
    assert rejection.index == 1
    assert cause in rejection.reason


@pytest.mark.parametrize("bad", [b'"\xff"', b"1e999", b'{"price":1e999}'])
def test_text_or_numbers_that_cannot_be_read_spoil_one_event_only(bad):
    good = json.dumps(GOOD).encode()
    assert decode_events(b"[%s,%s,%s]" % (good, bad, good), NOW).events == [EVENT, EVENT]


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_numbers_must_be_finite(value):
    for bad in (GOOD | {"price": value}, GOOD | {"query_vector": [value]}):
        assert not decode_events(msgpack.packb(bad), NOW).events


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"[" * 500_000,
        b'{"x":' + b"[" * 500_000,
        b"\x91" * 500_000,
        b"\xdd\xff\xff\xff\xff",
        b" " * MAX_MESSAGE_BYTES + json.dumps(GOOD).encode(),
        msgpack.packb([None] * (MAX_EVENTS + 1)),
        msgpack.packb([GOOD] * (MAX_EVENTS + 1)),
    ],
    ids=["empty", "deep", "deep field", "deep msgpack", "false length", "large", "many nulls", "many events"],
)
def test_a_message_past_the_limits_is_refused_once(data):
    decoded = decode_events(data, NOW)
    assert (decoded.events, len(decoded.rejections)) == ([], 1)


def test_defaults_fill_in_only_what_is_left_out():
    body = b'[{"type":"view","sku":"A","timestamp":null},{"type":"view","session_id":"t","timestamp":5}]'
    decoded = decode_events(body, NOW, defaults(session_id="s", timestamp=NOW))
    assert decoded.events == [EVENT, Event("t", 5, "view")]


@quick
@given(st.sampled_from(FORMATS), st.lists(st.tuples(st.integers(0, 200), st.binary(max_size=3)), max_size=4))
def test_damaged_bytes_give_valid_events_or_a_reason(encode, damage):
    data = bytearray(encode([GOOD, GOOD | {"query_vector": [0.5], "price": 2}]))
    for at, replacement in damage:
        data[at : at + 1] = replacement
    for complete in (None, Mapping((), ())):
        decoded = decode_events(bytes(data), NOW, complete)
        assert decoded.events or decoded.rejections or decoded.whole
        assert (
            msgspec.msgpack.decode(msgspec.msgpack.encode(decoded.events), type=list[Event]) == decoded.events
        )


@quick
@given(st.lists(spoilt | anything, max_size=4))
def test_every_element_is_either_kept_or_rejected(others):
    for complete in (None, Mapping((), ())):
        decoded = decode_events(msgpack.packb([GOOD, *others, GOOD]), NOW, complete)
        assert decoded.events[0] == decoded.events[-1] == EVENT
        assert len(decoded.events) + len(decoded.rejections) == len(others) + 2


EPOCHS = [NOW, NOW // 1000, NOW * 1000, NOW * 10**6, str(NOW), NOW / 1000]
DATES = ["2023-11-14T22:13:20Z", "2023-11-14 23:13:20+01:00", "2023-11-14 22:13:20 UTC"]


@pytest.mark.parametrize("time", EPOCHS + DATES)
def test_a_shops_own_fields_are_mapped(time):
    mapping = Mapping(["session_id=visit", "timestamp=at", "type=what", "sku=item.id"], ["view=pdp"])
    body = json.dumps(
        {"visit": 12, "at": time, "what": "PDP", "item": {"id": "007"}, "price": "1.5", "url": ""}
    )
    assert decode_events(body.encode(), NOW, mapping).events == [Event("12", NOW, "view", "007", price=1.5)]


def test_an_unknown_action_says_how_to_map_it():
    [rejection] = decode_events(json.dumps(GOOD | {"type": "pdp"}).encode(), NOW, Mapping((), ())).rejections
    assert "'pdp'" in rejection.reason
    assert "input_actions" in rejection.reason
