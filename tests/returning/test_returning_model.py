import json

import numpy as np
import polars as pl
import pytest
from habits import HOUR_MS, MONDAY, order, regulars
from hypothesis import given, settings
from hypothesis import strategies as st
from support import run_cli

from recommender.logs import events_frame
from recommender.model import Model
from recommender.returning.classifier import FILE, read_classifier
from recommender.returning.examples import examples_of
from recommender.returning.features import describe
from recommender.returning.history import VISIT, History
from recommender.returning.marks import marks_of
from recommender.returning.ranking import probabilities
from recommender.returning.scores import average_precision, score
from recommender.returning.training import add_classifier, fit
from schemas.errors import InputError
from schemas.events import DAY_MS, Event
from streams.blocks import Blocks
from streams.history import new_marks
from streams.merge import merge

NOON = MONDAY + 70 * DAY_MS + 12 * HOUR_MS


def marks(events):
    return marks_of(events_frame(events).lazy())


def remembered(rows):
    """Marks as the gateway reads them from Redis."""
    return sorted((time, sku or "") for time, sku in rows.select("timestamp", "sku").rows())


def shares(events, now=NOON, zone="UTC", product=str):
    return probabilities(remembered(marks(events)), now, product, None, zone)


def ago(days, *skus):
    return order("ann", NOON - round(days * DAY_MS), *skus)


@pytest.fixture(scope="module")
def planted():
    return marks(regulars())


@pytest.fixture(scope="module")
def classifier(planted):
    classifier, note = fit(examples_of(planted, str, "UTC"), "UTC")
    assert "it is kept" in note
    return read_classifier(classifier.to_bytes())


def test_the_rule_is_the_share_of_visits_with_or_without_a_purchase():
    events = ago(1, "milk", "tea") + ago(2, "milk") + ago(3) + ago(9, "milk", "tea", "jam")
    assert shares(events) == {"milk": 0.75, "tea": 0.5}


def test_a_candidate_needs_two_of_the_sixty_days_before_today():
    assert shares(ago(1, "milk") + ago(1.1, "milk")) == {}
    assert shares(ago(1, "milk") + ago(60, "milk")) == {"milk": 1}
    assert shares(ago(1, "milk") + ago(60.6, "milk")) == {}
    assert shares(ago(0.1, "milk") + ago(1, "milk", "tea") + ago(2, "milk", "tea")) == {"tea": 1}
    assert probabilities([], NOON, str, None, "UTC") == {}


def test_days_end_at_the_shops_midnight():
    events = ago(2, "milk") + ago(2 - 4 / 24, "milk")  # 21:00 and 01:00 in Tokyo
    assert shares(events) == {}
    assert shares(events, zone="Asia/Tokyo") == {"milk": 1}


def test_variants_are_one_product():
    assert shares(ago(1, "sock-S") + ago(2, "sock-M"), product=lambda sku: sku[:4]) == {"sock": 1}


def test_features_follow_the_shops_clock_across_summer_time():
    tuesday = (
        1_712_044_800_000  # 2 April 2024, 10:00 in Berlin. A week earlier, that was an hour later in UTC.
    )
    times = [tuesday - 21 * DAY_MS + 2 * HOUR_MS, tuesday - 7 * DAY_MS + 2 * HOUR_MS, tuesday - 3 * DAY_MS]
    found = describe(History(np.array(times), np.array([0, 0, VISIT])), tuesday, "Europe/Berlin").features
    expected = {"hour": 10, "weekday": 1, "count_hour": 2, "share_weekday": 1, "share_all": 2 / 3}
    expected |= {
        "last_age": 7,
        "first_age": 21,
        "mean_gap": 14,
        "due": 0.5,
        "visits_since": 1,
        "user_break": 3,
    }
    assert {name: np.asarray(found[name]).item() for name in expected} == pytest.approx(expected)


def test_serving_gives_what_evaluation_gave_for_the_same_visit(planted, classifier):
    own = planted.filter(pl.col("user_id") == "user3")
    examples = examples_of(own, str, "UTC")
    names = [examples.product_names[number] for number in examples.products]
    offline, last = classifier.predict(examples.features, names), examples.visits == examples.visits[-1]
    served = probabilities(remembered(own), own["timestamp"].max(), str, classifier, "UTC")
    assert len(served) == 3
    assert served == {names[row]: offline[row] for row in np.flatnonzero(last)}


def test_later_events_change_no_example(planted):
    early = examples_of(planted.filter(pl.col("timestamp") < MONDAY + 40 * DAY_MS), str, "UTC")
    whole = examples_of(planted, str, "UTC")
    assert 0 < len(early.wanted) < len(whole.wanted)
    assert np.array_equal(early.features, whole.features[: len(early.wanted)])
    assert np.isfinite(whole.features).all()


def test_the_classifier_finds_the_hour_of_a_habit_and_names_no_user(planted, classifier):
    own, day = remembered(planted.filter(pl.col("user_id") == "user3")), MONDAY + 85 * DAY_MS
    morning, evening = (probabilities(own, day + hour * HOUR_MS, str, classifier, "UTC") for hour in (8, 19))
    assert morning["coffee"] > 0.8 > 0.15 > morning["wine"]
    assert evening["wine"] > 0.8 > 0.15 > evening["coffee"]
    assert b"user3" not in classifier.to_bytes()


@pytest.mark.parametrize(
    "events", [[], [Event("s", MONDAY, "view", "A")], [Event("s", MONDAY, "purchase", "A", "ann")]]
)
def test_a_log_without_regulars_gets_no_note(events):
    assert add_classifier(Model(), events_frame(events), "UTC") == ""


def test_too_few_repeats_are_said_plainly():
    model = Model()
    assert add_classifier(model, events_frame(regulars(users=1)), "UTC").startswith(
        "Too few repeat purchases"
    )
    assert FILE not in model.extras


def test_another_format_is_refused(classifier):
    with pytest.raises(InputError, match="Train it again"):
        read_classifier(classifier.to_bytes().replace(b"type\x01", b"type\x02"))


def test_scores_match_figures_worked_by_hand():
    assert average_precision(np.array([3, 2, 2, 1]), np.array([1, 1, 0, 1])) == pytest.approx(
        (1 + 2 / 3 + 3 / 4) / 3
    )
    # Two visits have a candidate. Its share is 1 and it is passed over; then 2/3 and it is bought.
    found = score(examples_of(marks(ago(4, "a") + ago(3, "a") + ago(2) + ago(1, "a")), str, "UTC"), None, 0.7)
    rule = found.probabilities["share of visits"]
    assert (found.visits, found.candidates, found.bought) == (2, 2, 1)
    assert (rule.mae, rule.rmse, rule.expected_calibration_error) == pytest.approx(
        (2 / 3, (5 / 9) ** 0.5, 2 / 3)
    )
    cuts = {cut.threshold: (cut.precision, cut.recall, cut.reach) for cut in rule.thresholds}
    assert (cuts[0.15], cuts[0.7]) == ((0.5, 1, 1), (0, 0, 0.5))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(
        st.tuples(
            st.sampled_from("ab"),
            st.sampled_from(["view", "purchase"]),
            st.sampled_from("xyz"),
            st.booleans(),
        ),
        max_size=12,
    )
)
def test_the_agents_mark_what_a_log_would(steps):
    events = [
        Event(session, time, kind, sku, f"user-{session}" if named else None)
        for time, (session, kind, sku, named) in enumerate(steps, 1)
    ]
    states, live = {}, set()
    for event in events + events:
        closed = [Blocks(event.session_id, [event], 1 << 14, event.timestamp, 0)]
        merge(states, closed, 3600)
        live.update(new_marks(states, closed))
    assert live == set(marks(events).rows())


def test_train_and_evaluate_report_on_returning_shoppers(tmp_path):
    log, model, page = tmp_path / "log.csv", tmp_path / "model", tmp_path / "report.html"
    events_frame(regulars()).drop("query_vector").write_csv(log)
    trained = run_cli("train", log, "--until", "2024-03-01", "--time-zone", "Europe/Berlin", "--out", model)
    assert "it is kept, in the time zone Europe/Berlin" in trained.stdout, trained.stderr
    evaluated = run_cli("evaluate", log, "--from", "2024-03-02", "--model", model, "--json", "--report", page)
    assert evaluated.returncode == 0, evaluated.stderr
    precision = json.loads(evaluated.stdout)["welcome"]["average_precision"]
    assert list(precision) == ["classifier", "share of visits", "frequency", "same weekday"]
    assert precision["classifier"] > 0.85 > precision["share of visits"]
    assert "Calibration" in page.read_text()
