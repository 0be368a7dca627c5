"""Formats, and files as people save them."""

import csv
import gzip
import io
import json
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recommender.logs import Dialect, batch, delimited, iter_events, iter_products, read_log
from schemas.errors import InputError
from schemas.events import Event
from schemas.products import Product

T = 1_710_410_460_000  # 2024-03-14 10:01 UTC
HEADER = "session_id,timestamp,type,sku\n"
CLEAN = f"""session_id,timestamp,type,sku,price
007,{T},view,1e5,
007,{T + 1000},purchase,NA,1234.5
12345678901234567890,{T + 2000},cart,0042,12
"""
EVENTS = [
    Event("007", T, "view", "1e5"),
    Event("007", T + 1000, "purchase", "NA", price=1234.5),
    Event("12345678901234567890", T + 2000, "cart", "0042", price=12),
]


@pytest.fixture
def read(tmp_path):
    def read(content, name="log.csv", **dialect):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log([tmp_path / name], dialect=Dialect(**dialect))

    return read


def events(log):
    return list(iter_events(log.events))


def report(log):
    return "\n".join([*log.tally.lines("event"), *log.catalog_tally.lines("catalog")])


def reverse_rows(text):
    header, *rows = text.splitlines()
    return "\n".join([header, *reversed(rows)])


SAVED = {
    "clean": CLEAN,
    "any order": reverse_rows(CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";").replace("1234.5", "1.234,50 €"),
    "thousands": CLEAN.replace("1234.5", '"$1,234.50"'),
    "spaced thousands": CLEAN.replace("1234.5", '"1\xa0234,5 EUR"'),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "words": CLEAN.replace("session_id", "Session ID ").replace("view", " View"),
    "title": "Shop export, March\n\nsep=,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "spaces": CLEAN.replace(",", ", ").replace("NA", '"NA"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "joined files": CLEAN + CLEAN,
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_events(read, name):
    log = read(SAVED[name])
    assert events(log) == EVENTS
    assert log.tally.kept == len(EVENTS)
    assert set(log.tally.skipped) <= {"empty row", "the header again"}


def test_a_folder_of_mixed_formats_is_one_log(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "a.CSV.gz").write_bytes(gzip.compress("".join(CLEAN.splitlines(True)[:2]).encode()))
    record = {"session_id": 12345678901234567890, "timestamp": T + 2000, "type": "cart", "sku": "0042"}
    (tmp_path / "deep/b.jsonl").write_text(json.dumps(record | {"price": 12}))
    when = datetime.fromtimestamp(T / 1000 + 1, UTC)
    row = {"session_id": "007", "timestamp": when, "type": "purchase", "sku": "NA", "price": 1234.5}
    pl.DataFrame([row]).write_parquet(tmp_path / "c[1].parquet")
    (tmp_path / "notes.txt").write_text("hello")
    log = read_log([tmp_path, tmp_path / "a.CSV.gz"])
    assert events(log) == EVENTS
    assert log.tally.read == 3
    assert "notes.txt" in report(log)


def test_parquet_keeps_numeric_ids_naive_dates_and_vectors(tmp_path):
    rows = {"session_id": [7.0], "timestamp": [datetime(2024, 3, 14, 11, 1)], "type": ["search"]}
    pl.DataFrame(rows | {"query_vector": [[0.5, -1.0]], "price": [1.234]}).write_parquet(tmp_path / "a.pq")
    log = read_log([tmp_path / "a.pq"], dialect=Dialect(time_zone="Europe/Berlin", decimal=","))
    assert events(log) == [Event("7", T, "search", query_vector=(0.5, -1.0), price=1.234)]


@pytest.mark.parametrize(
    "text",
    [
        *(str(T // 1000), f"{T // 1000}.000", f"{T}.0", f"{T}999", f"{T}999999", "1.710410460000E+12"),
        *("2024-03-14T10:01:00Z", "2024-03-14 10:01:00 UTC", "2024-03-14T15:31:00.000+05:30"),
        *("2024-03-14 05:01:00-05", "2024-03-14 11:01:00 +0100", "2024-03-14 10:01", "2024/03/14 10:01:00"),
        *("14.03.2024 10:01", "14/03/2024 10:01:00", "3/14/2024 10:01 AM", "14 Mar 2024 10:01:00"),
    ],
)
def test_spellings_of_one_instant(read, text):
    assert events(read(f"{HEADER}s,{text},view,A"))[0].timestamp == T


def test_a_zone_applies_only_to_dates_without_one(read):
    log = read(f"{HEADER}a,2024-03-14 06:01,view,A\nb,2024-03-14T10:01Z,view,A", time_zone="America/New_York")
    assert [event.timestamp for event in events(log)] == [T, T]


def test_small_timestamps_are_milliseconds_unless_told(read):
    text = f"{HEADER}s,0,view,A\ns,1500,view,B"
    assert [event.timestamp for event in events(read(text))] == [0, 1500]
    assert events(read(text, date_format="s"))[1].timestamp == 1_500_000


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%d/%m/%Y %H:%M"])
def test_an_ambiguous_date_stops_until_its_format_is_given(read, form):
    text = f"{HEADER}s,03/04/2024 10:00,view,A"
    with pytest.raises(InputError, match=r"line 2: '03/04/2024 10:00'.*--date-format %d/%m/%Y"):
        read(text)
    [event] = events(read(text, date_format=form))
    assert datetime.fromtimestamp(event.timestamp / 1000, UTC) == datetime(2024, 4, 3, 10, tzinfo=UTC)


@pytest.mark.parametrize(("mark", "price"), [(".", 1.234), (",", 1234)])
def test_an_ambiguous_price_stops_until_something_settles_it(read, mark, price):
    text = "sku;price\nA;1.234\n"
    with pytest.raises(InputError, match=r"line 2: '1\.234'.*--decimal"):
        read(text)
    assert read(text, decimal=mark).catalog["price"][0] == price
    assert read(f"{text}B;0{mark}5").catalog["price"].to_list() == [price, 0.5]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (f"{HEADER}s,1.7E+12,view,A", "a.csv", "spreadsheet rounded timestamp"),
        (f"{HEADER}s,45355.41,view,A", "a.csv", "spreadsheet's day number"),
        (f"session_id,timestamp,type,thing\ns,{T},view,A", "a.csv", "'thing'.*--column sku=NAME"),
        (f"session_id,timestamp,type,sku,SKU\ns,{T},view,A,B", "a.csv", "more than one column"),
        (CLEAN.encode("utf-16"), "a.csv", "not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-9], "a.csv.gz", "Cannot read"),
        (CLEAN, "a.parquet", "Cannot read"),
        ('[\n{"sku": "A"}\n]', "a.json", "one record a line"),
        (CLEAN, "a.jsonl", "not a JSON record"),
        ('{"sku": "A", "price": 1}', "a.log", "End its name in .jsonl"),
    ],
    ids=range(10),
)
def test_a_file_that_cannot_be_used_says_why(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("price", "-1"),
        ("price", "inf"),
        ("quantity", "two"),
        ("query_vector", '"[1, nan]"'),
        ("query_vector", '"[1, 2"'),
        ("url", "x" * 2049),
        ("query", "caf\udce9"),
    ],
    ids=range(7),
)
def test_a_bad_optional_value_is_named_and_its_event_is_kept(read, name, value):
    text = f"session_id,timestamp,type,sku,{name}\ns,{T},view,A,\ns,{T + 1},purchase,B,{value}\n"
    log = read(text.encode(errors="surrogateescape"))
    assert [(event.sku, getattr(event, name)) for event in events(log)] == [("A", None), ("B", None)]
    totals, cause, place = log.tally.lines("event")
    assert "kept 2," in totals and "skipped 0" in totals
    assert f"Kept 1 without the value: {name} is" in cause
    assert "line 3" in place


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (f",{T},view,B,,", "no session_id"),
        ("s,,view,B,,", "no timestamp"),
        ("s,soon,view,B,,", "timestamp is not"),
        ("s,-5,view,B,,", "timestamp is not"),
        (f"s,{T * 3},view,B,,", "in the future"),
        ("s,1.71E+12,view,B,,", "spreadsheet rounded timestamp"),
        (f"1.23457E+19,{T},view,B,,", "spreadsheet rounded session_id"),
        (f"s,{T},,B,,", "no type"),
        (f"s,{T},wish,B,,", "unknown action"),
        (f"s,{T},view,{'x' * 257},,", "longer than 256"),
        (f"s,{T},view,caf\udce9,,", "not UTF-8"),
        (f"s,{T},view", "fewer cells"),
        (f"s,{T},view,B,1,2,3", "more cells"),
        (f's,{T},view,"B,,', "quote is not closed"),
    ],
    ids=range(14),
)
def test_a_bad_row_is_named_and_its_neighbours_are_kept(read, row, cause):
    text = (
        f'session_id,timestamp,type,sku,price,query_vector\ns,{T},view,"A\nA",,\n{row}\ns,{T + 1},view,"C",,'
    )
    log = read(text.encode(errors="surrogateescape"))
    assert [event.sku for event in events(log)] == ["A\nA", "C"]
    [(found, [place])] = log.tally.examples.items()
    assert cause in found
    assert "log.csv, line 4" in place
    assert (log.tally.read, log.tally.kept) == (3, 2)


def test_a_bad_json_line_is_named_and_its_neighbours_are_kept(read):
    good = {"session_id": "s", "timestamp": T, "type": "view"}
    lines = [json.dumps(good | {"sku": "A"}), '{"session_id": "s', "[" * 5000, "7", "", json.dumps([good])]
    log = read("\n".join(lines), "log.jsonl")
    assert log.events.height == 2
    assert all(f"log.jsonl, line {number}" in report(log) for number in (2, 3, 4, 5))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.text('a ,"\n\\é', max_size=6), min_size=1, max_size=12), st.integers(1, 80))
def test_any_cells_survive_with_their_lines_wherever_a_batch_ends(tmp_path_factory, cells, size):
    text, expected = io.StringIO(), []
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["sku", "title", "brand"])
    for cell in cells:
        expected.append((text.getvalue().count("\n") + 1, cell.strip()))
        writer.writerow(["A", cell, "B"])
    path = tmp_path_factory.mktemp("cells") / "catalog.csv"
    path.write_text(text.getvalue(), encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch, "BATCH_CHARS", size)
        patch.setattr(delimited, "HEADER_WITHIN_LINES", 1)
        parts = list(delimited.read_delimited(path, Dialect().aliases))
    found = [pair for part in parts for pair in zip(part.lines, part.columns[1], strict=True)]
    assert [(line, (cell or "").strip()) for line, cell in found] == expected


def test_a_row_may_begin_like_a_compressed_stream(read):
    assert events(read(f"{HEADER}x^,{T},view,A")) == [Event("x^", T, "view", "A")]


def test_a_catalog_as_a_spreadsheet_saves_it(read):
    log = read(
        "Price list\nSKU;Title;Price;Available;Capacity\n"
        "007;Cafe\u0301\xa0Mug;12,50;Yes;3,0\nB;;n/a;FALSE;\nB;Tent;;;\nC;Lamp;1;maybe;\nTotal;;13,5;;\n"
    )
    assert list(iter_products(log.catalog)) == [
        Product("007", title="Café Mug", price=12.5, capacity=3),
        Product("B", title="Tent", available=False),
    ]
    assert "Read 5 catalog rows: kept 2, merged 1 duplicates, skipped 2." in report(log)


@pytest.mark.parametrize("content", ["", HEADER])
def test_an_empty_file_is_an_empty_log(read, content):
    log = read(content)
    assert log.events.is_empty()
    assert "has no rows" in report(log)


def test_signs_of_a_damaged_export_are_noted(tmp_path):
    (tmp_path / "log.csv").write_text(f"{HEADER}s,1700010000000,view,7.0\ns,1700010000000,view,8.0")
    (tmp_path / "catalog.csv").write_text("sku\n7\n8")
    text = report(read_log([tmp_path / "log.csv"], tmp_path / "catalog.csv"))
    assert "Every timestamp is rounded" in text
    assert "such as '7.0', are not in the catalog" in text
