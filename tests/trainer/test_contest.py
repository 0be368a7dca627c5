import pytest
import uvloop

from recommender.generate import generate_shop
from recommender.model import Model
from recommender.training import contest as module
from recommender.training.contest import contest
from recommender.versions import Head, Version
from workers.trainer.retraining import Job, is_due, retrain

HOUR = 3_600_000


@pytest.fixture(scope="module")
def rankers(model_folder):
    """A trained ranker, and its mirror image, which puts the worst first."""
    good = Model.load(model_folder).ranker

    class Mirrored:
        text = "mirrored"

        def predict(self, *arguments):
            return -good.predict(*arguments)

    return good, Mirrored()


@pytest.mark.parametrize(("new", "serving", "promoted"), [(0, 1, True), (1, 0, False), (0, 0, True)])
def test_a_ranker_is_promoted_only_if_no_worse(model_folder, rankers, monkeypatch, new, serving, promoted):
    events, fitted_on = generate_shop(sessions=600, products=300, seed=5).events, []

    def fit(_, events):
        fitted_on.append(events)
        return rankers[new]

    monkeypatch.setattr(module, "train_ranker", fit)
    verdict = contest(Model.load(model_folder), events, rankers[serving], unseen=500)
    assert verdict.ranker == (rankers[new].text if promoted else None)
    held_back = events[len(fitted_on[0]) :]
    assert 400 < len(held_back) <= 500
    assert not {*held_back["session_id"]} & {*fitted_on[0]["session_id"]}


@pytest.mark.parametrize("events", [0, 1, 40])
def test_too_few_events_promote_nothing(shop, events):
    assert contest(Model(), shop.events.head(events), None, events).ranker is None


@pytest.mark.parametrize(
    ("has_ranker", "new", "hours_since", "hours", "due"),
    [
        (True, 5000, 25, 24, True),
        (True, 50_000, 23, 24, False),
        (True, 100, 25, 24, False),
        (False, 10_000, 0, 24, True),
        (False, 9000, 0, 24, False),
        (False, 10_000, 25, 0, False),
    ],
)
def test_the_schedule(has_ranker, new, hours_since, hours, due):
    head = Head(
        versions=[Version(0, "", "", "", 0, "", has_ranker)], events=10_000 + new, retrained_events=10_000
    )
    assert is_due(head, hours, hours_since * HOUR) == due


def test_a_retraining_that_fails_leaves_the_trainer_a_verdict(tmp_path):
    job = Job(str(tmp_path), None, "shop", "UTC", "no-such-model", [], 0, None, False, [])
    verdict = uvloop.run(retrain(job))  # The workers' own loop, which starts processes in its own way.
    assert (verdict.ranker, verdict.text[:31]) == (None, "Retraining failed with status 1")
