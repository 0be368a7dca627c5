"""The trainer's model, the store and its followers, with no Kafka."""

import itertools
from dataclasses import replace
from pathlib import Path

import pytest
from learning_support import after, archive, order, served, views
from support import run_cli

from recommender import store as store_module
from recommender.folder import read_manifest
from recommender.model import Model
from recommender.store import open_store
from recommender.versions import Head, Version
from schemas.errors import InputError
from schemas.events import DAY_MS
from schemas.products import Product
from schemas.settings import Settings, load_settings
from streams.clients import now_ms
from workers.follower import ModelFollower
from workers.trainer import archivist as archivist_module
from workers.trainer.archive import archive_folder
from workers.trainer.archivist import Archivist
from workers.trainer.lineage import Lineage


class Shop:
    """A trainer that has just started."""

    def __init__(self, settings):
        archive_folder(settings).mkdir(parents=True, exist_ok=True)
        self.settings, self.store = settings, open_store(settings)
        self.archive = Archivist(archive_folder(settings))
        self.lineage = Lineage(self.store, self.archive, settings.model)
        self.catch_up()

    def catch_up(self):
        while self.lineage.learn():
            pass

    def sell(self, *skus):
        """Two sessions, named after the first product, buy them together."""
        archive(self.archive, order(f"{skus[0]}1", *skus) + order(f"{skus[0]}2", *skus), now_ms())
        self.catch_up()

    def erase(self, *sessions, at=2**60):
        covered = dict.fromkeys(sessions, at)
        self.lineage.unlearn(self.archive.visits(covered), at)
        self.archive.erase(covered)

    def roll_back(self, number):
        self.store.roll_back(next(each for each in self.store.head().versions if each.number == number))

    def views(self, *skus):
        model = served(self.store)
        return [views(model, sku) for sku in skus]


@pytest.fixture
def local(tmp_path, model_folder):
    return Settings(data=str(tmp_path / "data"), model=str(model_folder))


@pytest.fixture
def other_model(model_folder, tmp_path):
    model = Model.load(model_folder)
    model.name = "other"
    model.save(tmp_path / "other")
    return str(tmp_path / "other")


def test_deltas_name_their_offsets_and_survive_a_restart(local):
    shop = Shop(local)
    shop.sell("A", "B")
    [name] = shop.store.head().deltas
    offset = shop.archive.manifest.positions["events"][0].offset
    assert shop.store.delta(name).offsets == {0: (offset - 1, offset)}
    shop = Shop(local)
    archive(shop.archive, order("A1", "A", "B", price=1.0), now_ms())
    shop.catch_up()
    assert shop.views("A") == [2]
    assert "B" in after(served(shop.store), "A")[0]


def test_a_version_carries_the_catalog_and_extras(local, tmp_path):
    model = Model.load(local.model)
    model.extras["more.bin"] = b"more"
    model.save(tmp_path / "given")
    shop = Shop(replace(local, model=str(tmp_path / "given")))
    shop.lineage.upsert([Product("NEW", title="Hat")])
    shop.lineage.save_version("refreshed")
    assert served(shop.store).catalog["NEW"].title == "Hat"
    assert served(shop.store).extras == model.extras


def test_an_hour_of_deltas_becomes_a_version(local):
    shop = Shop(local)
    shop.sell("A", "B")
    shop.lineage.tidy()
    assert shop.store.head().number == 1
    shop.lineage.head.serving.created -= 3_600_001
    shop.lineage.tidy()
    assert (shop.store.head().number, shop.store.head().deltas, shop.views("A")) == (2, [], [2])
    assert not list(Path(shop.store.url, "deltas").iterdir())


def test_a_rollback_needs_no_trainer_and_keeps_erasures(local):
    shop = Shop(local)
    shop.sell("A", "B")
    shop.sell("C", "D")
    shop.lineage.save_version("refreshed")
    shop.sell("E", "F")
    shop.erase("A1", "A2", "E1")
    assert shop.views("A", "C", "E") == [0, 2, 1]
    shop.lineage.save_version("refreshed")

    shop.roll_back(2)
    assert not shop.lineage.is_current()
    assert shop.views("A", "C", "E") == [0, 2, 0]
    assert "B" not in after(served(shop.store), "A")[0]

    shop = Shop(local)
    shop.sell("G", "H")
    shop.erase("C1", "E2")
    shop.lineage.save_version("refreshed")
    assert shop.views("A", "C", "E", "G") == [0, 1, 0, 2]
    shop.roll_back(3)
    assert shop.views("A", "C", "E", "G") == [0, 1, 0, 0]


def test_another_model_takes_over_and_learns_the_archive(local, other_model):
    Shop(local).sell("A", "B")
    shop = Shop(replace(local, model=other_model))
    assert (served(shop.store).name, shop.views("A")) == ("other", [2])
    assert served(Shop(replace(local, model=None)).store).name == "other"
    shop = Shop(local)
    assert (served(shop.store).name, shop.views("A")) == (read_manifest(Path(local.model)).name, [2])


def test_old_versions_are_pruned(local):
    shop = Shop(replace(local, model=None))
    for _ in range(12):
        shop.lineage.save_version("refreshed")
    versions = shop.store.head().versions
    assert {1, 10, 11, 12, 13} <= {each.number for each in versions}
    assert len(versions) <= 6
    assert {path.name for path in Path(shop.store.url, "bases").iterdir()} == {each.key for each in versions}


def test_a_week_of_days_is_kept():
    hours = range(24 * 30)
    head = Head(versions=[Version(n, "", str(n), "0", n * DAY_MS // 24, "", True) for n in hours], number=719)
    head.drop_old(30 * DAY_MS)
    assert [each.number for each in head.versions] == [0, 553, *range(576, 720, 24), 716, 717, 718, 719]


def test_a_second_writer_is_stopped(local):
    first, second = Shop(local), Shop(local)
    second.sell("A", "B")
    with pytest.raises(OSError, match="Another trainer"):
        first.lineage.save_version("refreshed")


class Killed(BaseException):
    pass


def test_a_kill_at_any_write_leaves_all_whole_and_counts_once(local, monkeypatch, tmp_path):
    write_whole = store_module.write_whole
    left = -1

    def write(path, data):
        nonlocal left
        if left == 0:
            write_whole(path.with_name(f".{path.name}.draft"), data[:10])
            raise Killed
        left -= 1
        write_whole(path, data)

    def work(settings):
        shop = Shop(settings)
        shop.sell("A", "B")
        shop.lineage.save_version("refreshed")
        if not shop.lineage.head.erased:
            shop.lineage.unlearn(shop.archive.visits({"A1": 2**60}), 1)
        shop.archive.erase({"A1": 2**60})
        return shop

    for module in (store_module, archivist_module):
        monkeypatch.setattr(module, "write_whole", write)
    monkeypatch.setattr("os.fsync", lambda _: None)
    for writes in itertools.count():
        settings, left = Settings(data=str(tmp_path / str(writes))), writes
        try:
            work(settings)
            break
        except Killed:
            left = -1
        if (store := open_store(settings)).head().versions:
            assert views(served(store), "A") in (0, 1, 2)
        shop = work(settings)
        assert shop.views("A", "B") == [1, 1], writes
        assert set(shop.archive.events().collect()["session_id"]) == {"A2"}
    assert writes > 15


def following(settings):
    seen = []

    async def on_base(folder, deltas):
        seen.append((Model.load(folder).name if folder else None, len(deltas)))

    async def on_delta(_):
        seen.append("delta")

    return ModelFollower(settings, on_base, on_delta), seen


async def test_a_follower_loads_only_what_changed(local):
    follower, seen = following(local)
    await follower.start()
    shop = Shop(local)
    first = shop.lineage.model.name
    shop.sell("A", "B")
    await follower.poll()
    await follower.poll()
    shop.roll_back(1)
    await follower.poll()
    assert seen == [(first, 0), "delta", (first, 0)]


def test_an_unknown_kind_of_store_is_refused():
    refused = run_cli("models", "--model-store", "nothing://here")
    assert refused.returncode and "Cannot open the model store" in refused.stderr


async def test_a_new_model_serves_at_once_and_an_empty_shop_never_replaces_one(local, other_model):
    Shop(replace(local, model=None))
    for start_trainer in (lambda: None, lambda: Shop(local)):
        start_trainer()
        follower, seen = following(replace(local, model=other_model))
        await follower.start()
        await follower.poll()
        assert seen == [("other", 0)]
    Shop(replace(local, model=other_model)).sell("A", "B")
    await follower.poll()
    assert seen == [("other", 0), "delta"]


async def test_a_damaged_store_leaves_the_given_model_serving(local, caplog):
    shop = Shop(local)
    shop.sell("A", "B")
    shop.store._write(f"deltas/{shop.store.head().deltas[0]}", b"junk")
    follower, seen = following(local)
    await follower.start()
    assert seen == [(shop.lineage.model.name, 0)]
    assert "is damaged" in caplog.records[-1].error


def test_the_models_command_lists_and_rolls_back(local):
    shop = Shop(local)
    shop.lineage.save_version("new ranker")

    def serving():
        lines = run_cli("models", "--data", local.data).stdout.splitlines()
        return next(line for line in lines if line.rstrip().endswith(" serving"))

    assert "new ranker" in serving()
    assert "version 1" in run_cli("models", "rollback", "--data", local.data).stdout
    assert "starting model" in serving()
    refused = run_cli("models", "rollback", "9", "--data", local.data)
    assert refused.returncode and "The store holds 1, 2." in refused.stderr


def test_data_inside_the_model_is_refused(model_folder):
    with pytest.raises(InputError, match="never written to"):
        load_settings(model=model_folder, data=model_folder / "data")
