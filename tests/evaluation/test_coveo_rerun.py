import hashlib
import re

import pytest

from recommender.evaluation.periods import GRAPH, IDLE_MS, sample, session_times
from recommender.generate_coveo import write_coveo
from recommender.logs import events_frame
from schemas.errors import InputError
from schemas.events import DAY_MS, Event


def sampled(rows, period):
    events = events_frame(Event(*row) for row in rows)
    return set(sample(events, session_times(events), period)["session_id"])


def test_a_session_goes_by_its_first_view_and_needs_time_to_finish():
    last = GRAPH.end - DAY_MS - IDLE_MS - 1
    rows = [
        ("too early", GRAPH.start - 1, "view", "A"),
        ("first", GRAPH.start - 1, "page"),
        ("first", GRAPH.start, "view", "A"),
        ("last", last, "view", "A"),
        ("too late", last + 1, "view", "A"),
        ("lingers", last, "view", "A"),
        ("lingers", GRAPH.end - IDLE_MS, "page"),
        ("no product", GRAPH.start, "view"),
        ("bought first", GRAPH.start, "purchase", "A"),
        ("bought first", GRAPH.start, "view", "A"),
    ]
    assert sampled(rows, GRAPH) == {"first", "last"}
    assert sampled(rows, GRAPH._replace(must_stop=False)) == {"first", "last", "lingers"}


def test_the_sample_keeps_the_smallest_digests():
    ids = [f"é{number}" for number in range(10, 99)]  # Four bytes each.
    seed_and_length = bytes.fromhex("0000000000000011 0000000000000004")
    smallest = sorted(ids, key=lambda name: hashlib.sha256(seed_and_length + name.encode()).hexdigest())[:5]
    assert sampled([(name, GRAPH.start, "view", "A") for name in ids], GRAPH._replace(sessions=5)) == {
        *smallest
    }


def test_the_command_prints_its_figures_beside_the_published_ones(command, tmp_path):
    write_coveo(tmp_path, events=30_000, products=600)
    rows = {}
    for line in command("coveo", tmp_path).splitlines():
        name, *cells = re.split(r" {2,}", line.strip())
        rows[name] = cells
    assert rows["full"][3:] == ["0.590", "0.548", "0.478"]
    assert 0 < int(rows["catalog products"][0]) < 600
    full, bare, popular, ours = (
        float(rows[name][2]) for name in ("full", "without metadata", "popular", "firstview's defaults")
    )
    assert min(full, bare, ours) > popular  # In NDCG.


def test_a_log_of_other_dates_is_refused(command, later_file):
    with pytest.raises(InputError, match="No session lies in the graph period"):
        command("coveo", later_file)
