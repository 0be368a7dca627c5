"""The generators, and `generate` and `inspect` as a user runs them."""

from collections import Counter
from itertools import pairwise

import pytest
from typer.testing import CliRunner

from firstview.cli import build_app
from recommender import generate_coveo
from recommender.generate import generate_shop, viewed_after
from recommender.logs import iter_sessions, read_log
from recommender.logs.survey import survey
from schemas.errors import InputError


def firstview(*arguments):
    return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)


def test_the_shop_is_seeded_and_has_its_planted_structure():
    log = generate_shop(3000)
    assert log.events.equals(generate_shop(3000).events)
    assert not log.events.equals(generate_shop(3000, seed=1).events)
    assert all(survey(log).events.values())
    viewed = ([int(e.sku[1:5]) for e in each if e.type == "view"] for each in iter_sessions(log.events))
    pairs = Counter(pair for products in viewed for pair in pairwise(products))
    assert all(after == viewed_after(before, 200) for (before, after), _ in pairs.most_common(3))


def test_a_coveo_shaped_log_has_its_proportions(tmp_path, monkeypatch):
    monkeypatch.setattr(generate_coveo, "PART_EVENTS", 9000)
    generate_coveo.write_coveo(tmp_path, events=18_000, products=500)
    log = read_log([tmp_path])
    found = survey(log)
    assert (log.tally.read, log.tally.skipped.total(), log.catalog.height) == (18_400, 0, 500)
    assert all(found.events.values())
    assert 6 < 18_000 / found.sessions < 9
    assert set(log.events["query_vector"].list.len()) == {None, 50}


def test_generate_then_inspect(tmp_path):
    firstview("generate", tmp_path, "--events", 20_000)
    result = firstview("inspect", tmp_path, "--until", "2024-02-05")
    assert "history.csv and 1 more: events in the firstview layout" in result.stdout
    assert "from 2024-01-01" in result.stdout
    assert "Enough to train on." in result.stdout
    assert "merged 0 duplicates, skipped 0." in result.stderr
    history = read_log([tmp_path / "history.csv"]).events.height
    assert f"{history:,} of the" in result.stderr
    with pytest.raises(InputError, match="exists already"):
        firstview("generate", tmp_path)


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [("", "Not enough"), ("s,5,view,A", "Only enough"), ("s,5,view,A\ns,6,view,B", "but thin")],
)
def test_inspect_says_when_a_log_is_too_small(tmp_path, rows, verdict):
    (tmp_path / "log.csv").write_text(f"session_id,timestamp,type,sku\n{rows}")
    assert verdict in firstview("inspect", tmp_path / "log.csv").stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--from", "03/04/2024"], "not a time"),
        (["--from", "2024"], "not a time"),
        (["--from", "2024-02-01", "--until", "2024-01-01"], "not before"),
        (["--from", "2025-01-01"], "No session begins"),
        (["--time-zone", "Mars"], "no time zone"),
        (["--date-format", "%Q"], "%Q"),
        (["--catalog", "nowhere.csv"], "does not exist"),
    ],
)
def test_bad_flags_get_a_message(tmp_path, flags, message):
    (tmp_path / "log.csv").write_text("session_id,timestamp,type,sku\ns,2024-01-01 10:00,view,A")
    with pytest.raises(InputError, match=message):
        firstview("inspect", tmp_path / "log.csv", *flags)
