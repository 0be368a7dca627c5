"""The normal form, periods, and the time-ordered stream."""

from itertools import groupby, pairwise

import msgspec
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firstview.commands.options import LogOptions
from recommender.generate import START_MS, generate_shop
from recommender.logs import (
    CATALOG,
    EVENTS,
    Log,
    by_time,
    catalog_frame,
    events_frame,
    in_order,
    iter_events,
    iter_products,
    iter_sessions,
    order,
    read_log,
    spill,
)
from recommender.session import advance
from schemas.events import DAY_MS, EVENT_TYPES, Event
from schemas.products import Product
from schemas.sessions import Session

MINUTE = 60_000
maybe = st.sampled_from([None, "a", "b"])
any_event = st.builds(
    Event,
    session_id=st.sampled_from(["s", "t"]),
    timestamp=st.integers(0, 2),
    type=st.sampled_from(EVENT_TYPES),
    sku=maybe,
    user_id=maybe,
    query=maybe,
    query_vector=st.sampled_from([None, (1.0,), (0.5, 2.0)]),
    url=maybe,
)


def test_the_frames_have_the_fields_of_the_wire_types():
    assert tuple(EVENTS) == Event.__struct_fields__
    assert tuple(CATALOG) == Product.__struct_fields__


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(any_event, max_size=20), st.randoms(use_true_random=True))
def test_order_and_duplicates_change_neither_the_frame_nor_any_request(events, random):
    frame = events_frame(events)
    assert frame.equals(events_frame(random.sample(events * 2, len(events) * 2)))
    sessions = list(iter_sessions(frame))
    assert len(sessions) == len({event.session_id for event in events})
    for session in sessions:
        raw = [event for event in events if event.session_id == session[0].session_id]
        assert advance(Session(), session) == advance(Session(), raw)


def test_slices_do_not_show_in_the_result(monkeypatch):
    events = generate_shop(200).events
    monkeypatch.setattr(order, "SLICE_ROWS", 100)
    assert in_order(pl.concat([events, events]).sample(fraction=1, shuffle=True, seed=1)).equals(events)
    slices = list(by_time(events))
    assert all(a["timestamp"][-1] < b["timestamp"][0] for a, b in pairwise(slices))
    assert pl.concat(slices).equals(events.sort("timestamp", maintain_order=True))


def test_a_period_takes_whole_sessions_by_their_start():
    times = {"a": (0, 50), "b": (10, 30), "c": (20, 21)}
    log = Log(events_frame(Event(id, time, "page") for id in times for time in times[id]))
    assert log.between(10, 20).events["timestamp"].to_list() == [10, 30]
    assert log.between(None, 10).events["timestamp"].to_list() == [0, 50]
    assert log.between(21, None).events.is_empty()
    assert log.between(20, 10).events.is_empty()


def test_a_log_survives_the_wire_types_and_parquet(tmp_path):
    log = generate_shop(200, vectors=True)
    events = msgspec.convert(msgspec.to_builtins(list(iter_events(log.events))), list[Event])
    assert events_frame(events).equals(log.events.cast(EVENTS))
    assert catalog_frame(iter_products(log.catalog)).equals(log.catalog)
    log.events.write_parquet(tmp_path / "events.parquet")
    log.catalog.write_parquet(tmp_path / "catalog.parquet")
    again = read_log([tmp_path])
    assert list(iter_events(again.events)) == events
    assert again.catalog.equals(log.catalog)


@pytest.mark.parametrize("start", [None, str(START_MS + DAY_MS)])
def test_the_stream_holds_the_same_events_in_time_order(tmp_path, monkeypatch, capsys, start):
    events = generate_shop(300, vectors=True, days=3).events.with_columns(
        pl.when(pl.col("user_id").is_null()).then("session_id"), pl.col("timestamp") // MINUTE * MINUTE
    )
    rows = pl.concat([events, events.head(100)]).sample(fraction=1, shuffle=True, seed=1)
    rows.drop_nulls("session_id").head(200).write_parquet(tmp_path / "0-all-in-sessions.parquet")
    for number, part in enumerate(rows.iter_slices(400)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    monkeypatch.setattr(spill, "RUN_ROWS", 300)
    monkeypatch.setattr(spill, "PIECE_ROWS", 30)
    options = LogOptions([tmp_path], start=start)

    expected, said = options.read().events, capsys.readouterr().err
    slices = list(options.stream())

    assert capsys.readouterr().err == said
    assert len(slices) > 2
    assert all(a["timestamp"][-1] < b["timestamp"][0] for a, b in pairwise(slices))
    streamed = pl.concat(slices)
    assert streamed["timestamp"].is_sorted()
    assert streamed.height == expected.height
    assert in_order(streamed).equals(expected.cast(EVENTS))
    blocks = [block for block, _ in groupby(streamed.select("timestamp", "session_id").rows())]
    assert len(blocks) == len(set(blocks))
