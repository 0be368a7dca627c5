import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from engine_support import START, state, visit
from msgspec import structs

from recommender.generate import generate_shop, viewed_after
from recommender.logs import Log, events_frame
from recommender.model import Model
from recommender.recipe import DEFAULT
from recommender.training import pipeline, train
from recommender.training.lessons import BOUGHT, CARTED, NEXT, SOON, lessons_of
from schemas.errors import InputError

QUICK = replace(DEFAULT, heads=tuple(structs.replace(head, trees=10) for head in DEFAULT.heads))


@pytest.fixture(scope="module")
def small():
    return generate_shop(sessions=700, products=80, seed=2)


def test_a_trained_model_finds_what_was_planted(model_folder):
    model = Model.load(model_folder)
    assert len(model.ranker.heads) == 2
    pairs = [
        (f"P{n:04}", f"P{viewed_after(n, 300):04}") for n in (int(name[1:]) for name in model.popular(50))
    ]
    rankings = model.rank([state(visit(viewed)) for viewed, _ in pairs])
    assert (
        sum(after in ranking.products[:4] for (_, after), ranking in zip(pairs, rankings, strict=True)) >= 45
    )


def test_labels_say_what_became_of_each_product():
    first = lessons_of(visit("A", "B", "C", "cart C", "purchase A"), str)[0]
    assert first.labels == {"A": SOON | BOUGHT, "B": SOON | NEXT, "C": SOON | CARTED}


def test_no_example_comes_from_an_index_that_knows_its_session(monkeypatch):
    """Each session has a product of its own, so only a leak could make that a candidate."""
    events = [
        e for n in range(200) for e in visit("hub", f"own{n}", session=f"s{n}", start=START + n * 60_000)
    ]
    examples, examples_of = [], pipeline.examples_of
    monkeypatch.setattr(pipeline, "examples_of", lambda *given: examples.extend(examples_of(*given)) or [])
    train(Log(events_frame(events)), QUICK)
    assert examples
    assert not any(each.labels.any() for each in examples)


@pytest.mark.parametrize("lacking", ["catalog", "purchases", "metadata"])
def test_a_shop_that_lacks_something_still_gets_a_ranker(small, lacking):
    log, recipe = {
        "catalog": (Log(small.events), QUICK),
        "purchases": (Log(small.events.filter(pl.col("type") == "view"), small.catalog), QUICK),
        "metadata": (small, replace(QUICK, metadata=False)),
    }[lacking]
    model = train(log, recipe)
    assert "the ranker scored" in model.notes[0]
    assert len(model.rank([state(visit("P0001"))], depth=20)[0].products) == 20


@pytest.mark.parametrize("steps", [["A"], ["A", "B"], ["page /"], ["search hat"], ["purchase A"]])
def test_one_session_gives_the_blend(steps, tmp_path):
    train(Log(events_frame(visit(*steps)))).save(tmp_path / "model")
    model = Model.load(tmp_path / "model")
    assert model.ranker is None
    assert "lists are the blend" in model.notes[0]
    assert model.rank([state(visit("Z"))])[0].products[0] == "Z"


def test_an_empty_log_gets_a_plain_message():
    with pytest.raises(InputError, match="no events"):
        train(Log(events_frame([])))


def test_a_ranker_that_loses_to_the_blend_is_dropped(small, monkeypatch):
    boost = pipeline.boost

    def upside_down(*given):
        ranker = boost(*given)
        predict = ranker.predict
        ranker.predict = lambda *rows: -predict(*rows)
        return ranker

    monkeypatch.setattr(pipeline, "boost", upside_down)
    assert train(small, QUICK).ranker is None


def test_training_repeats_itself_and_survives_saving(small, tmp_path):
    model, sessions = train(small, QUICK), [state(visit("P0001", "search backpack", "P0002-M"))]
    model.save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model")
    assert loaded.name == train(small, QUICK).name
    assert (loaded.recipe, loaded.catalog) == (model.recipe, model.catalog)
    assert loaded.rank(sessions) == model.rank(sessions)
    assert loaded.trained_on(small.events) == len(np.unique(model.sessions)) == 700


@pytest.mark.parametrize("name", ["model.json", "about.json", "arrays.npz", "ranker.txt", "products.msgpack"])
@pytest.mark.parametrize("damage", ["cut", "gone"])
def test_a_damaged_model_is_refused(model_folder, tmp_path, name, damage):
    file = shutil.copytree(model_folder, tmp_path / "model") / name
    file.write_bytes(file.read_bytes()[:-9])
    if damage == "gone":
        file.unlink()
    with pytest.raises(InputError, match=r"not a whole model|missing or damaged"):
        Model.load(tmp_path / "model")


def test_saving_loses_no_file_of_the_users(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="is not a model"):
        Model().save(tmp_path)
    Model().save(folder := tmp_path / "model")
    (folder / "notes.txt").write_text("mine")
    Model().save(folder)
    assert (tmp_path / "notes.txt").read_text() == (folder / "notes.txt").read_text() == "mine"
