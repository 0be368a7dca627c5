import io
import json
from contextlib import closing
from dataclasses import replace

import msgspec
import polars as pl
import pytest

from recommender.catalog import Catalog
from recommender.evaluation.collected import Collected
from recommender.evaluation.report import Misses
from recommender.evaluation.run import evaluate
from recommender.folder import read_products
from recommender.generate import START_MS
from recommender.logs import Log, events_frame
from recommender.model import Model
from recommender.session import advance
from schemas.events import DAY_MS, Event
from schemas.lists import Recommendations
from schemas.sessions import Session
from schemas.settings import Settings

NOW = START_MS + 60 * DAY_MS
HOUR_MS = 3_600_000


@pytest.fixture
def run(model_folder):
    """The report and the lists, from a model that is loaded anew."""

    def run(log, **options):
        file, catalog = io.BytesIO(), Catalog(read_products(model_folder))
        report = evaluate(log, Model.load(model_folder), catalog, lists=file, **options)
        return report, [json.loads(line) for line in file.getvalue().splitlines()]

    return run


def visits(*pairs, start=NOW, step=1):
    """Each session views one product and buys another."""
    events = [
        Event(f"visit-{number}", start + number * step + at, kind, sku)
        for number, pair in enumerate(pairs)
        for at, (kind, sku) in enumerate(zip(("view", "purchase"), pair, strict=True))
    ]
    return Log(events_frame(events))


def test_the_parts_of_a_report_add_up(run, later):
    report, _ = run(later)
    for task, figures in report.metrics.items():
        hit, found = list(figures.values())[1], report.retrieval[task]
        assert sum(msgspec.structs.astuple(found.misses)) == round(figures["cases"] * (1 - hit))
        assert hit <= found.candidate_coverage <= 1
        assert all(
            share.alone <= share.found <= found.candidate_coverage + 1e-9 for share in found.sources.values()
        )
    assert report.metrics["next"]["mrr@10"] > 2 * report.baselines["popular"]["next"]["mrr@10"]
    steps = [step for step in report.filters if step.of == "sessions"]
    assert [step.before for step in steps] == [report.sessions, *(step.after for step in steps[:-1])]
    assert steps[-1].after == report.metrics["discovery"]["cases"]


def test_each_miss_is_put_down_to_its_cause(run, model_folder):
    model = Model.load(model_folder)
    (request,) = advance(Session(), [Event("s", NOW, "view", "P0001")])
    ranked = model.rank([request.session], depth=1000)[0].products
    unranked = next(product for product in model.popular(300) if product not in ranked)
    targets = ["P0001", "unheard of", unranked, ranked[1], ranked[60], ranked[61]]
    log = visits(*(("P0001", target) for target in targets), ("new", "new"))
    report, _ = run(log, settings=Settings(block=(ranked[1],)))
    found = report.retrieval["purchase"]
    assert found.misses == Misses(not_in_catalog=1, not_retrieved=1, removed_by_rules=1, ranked_too_low=2)
    assert found.candidate_coverage == pytest.approx(5 / 7)
    assert found.sources["recent"].found == pytest.approx(2 / 7)
    (blocked,) = (step for step in report.filters if step.name == "rule: blocked")
    assert blocked.before - blocked.after >= 6


def test_baselines_are_what_their_names_say(run, model_folder):
    first, _, third = Model.load(model_folder).popular(3)
    report, _ = run(visits(("new", "new"), ("new", first), ("new", third)))
    assert report.baselines["popular"]["purchase"]["mrr@20"] == pytest.approx((0 + 1 + 1 / 3) / 3)
    recent = report.baselines["recent, then popular"]
    assert recent["purchase"]["mrr@20"] == pytest.approx((1 + 1 / 2 + 1 / 4) / 3)


def test_first_view_only_makes_no_other_list(run, later):
    report, lists = run(later, settings=Settings(first_view_only=True))
    assert {row["trigger"] for row in lists} == {"first_view"}
    assert report.metrics == {task: of for task, of in run(later)[0].metrics.items() if task != "next"}


def test_a_refresh_teaches_later_periods_and_never_its_own(run):
    def hits(step):
        log = visits(*[("P0001", "P0250")] * 40, step=step)
        return run(log, refresh_ms=HOUR_MS)[0].metrics["purchase"]["hit@20"]

    assert hits(step=HOUR_MS // 41) == 0
    assert 0.5 < hits(step=HOUR_MS // 10) <= 0.75


def test_under_refresh_later_events_change_no_earlier_list(run, later):
    cut = later.events["timestamp"][later.events.height // 2]
    shorter = replace(later, events=later.events.filter(pl.col("timestamp") <= cut))
    whole, part = (run(log, refresh_ms=2 * DAY_MS)[1] for log in (later, shorter))
    assert [row for row in whole if row["timestamp"] <= cut] == part != []


def test_lists_that_a_pipeline_lost_changed_or_added_are_noticed_and_judged(run):
    log = visits(("P0001", "P0001"), ("P0003", "P0003"))
    _, _, changed, right = (msgspec.convert(row, Recommendations) for row in run(log)[1])
    changed.items = changed.items[1:]
    with closing(Collected()) as served:
        for each in (changed, right, right):
            served.add(each)
        report, lists = run(log, served=served)
    assert "4 lists from Kafka DIFFER" in report.notes[-1]
    assert report.metrics["purchase"]["hit@20"] == 0
    assert len(lists) == 3


def test_a_model_from_the_future_gets_a_note(run):
    report, _ = run(visits(("P0001", "P0001"), start=START_MS))
    assert any("knows the future" in note for note in report.notes)
