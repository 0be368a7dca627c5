import polars as pl
import pytest
from learning_support import NOW, archive, order, visit

from schemas.errors import InputError
from schemas.events import DAY_MS, Event
from schemas.settings import Settings
from streams.erasures import Erasure
from workers.trainer.archive import MANIFEST, Archive, archive_folder, read_archive
from workers.trainer.archivist import Archivist


@pytest.fixture
def local(tmp_path):
    return Settings(data=str(tmp_path / "data [1]*"))


@pytest.fixture
def archivist(local):
    archive_folder(local).mkdir(parents=True)
    return Archivist(archive_folder(local))


def sessions(archivist):
    return sorted(Archive(archivist.folder).events().collect()["session_id"])


def on_disk(archivist):
    files = list(archivist.folder.glob("events/*"))
    return {each for path in files for each in pl.read_parquet(path, glob=False)["session_id"]}


def test_every_field_is_kept_and_repeats_are_not(archivist):
    events = [
        Event("007", 5, "purchase", "1e5", "u", price=1.5, quantity=2, source="till"),
        Event("007", 6, "search", query="hat", query_vector=(0.5, 1.0)),
        Event("007", 6, "search", query="hat", query_vector=(0.5, 2.0)),
        Event("007", 7, "page", url="/a"),
    ]
    for day in range(3):
        archive(archivist, events * 2, NOW + day * DAY_MS)
    rows = Archive(archivist.folder).events().select(Event.__struct_fields__).collect().to_dicts()
    assert [
        Event(**row | {"query_vector": row["query_vector"] and tuple(row["query_vector"])}) for row in rows
    ] == events


def test_small_files_merge_in_order(archivist):
    for n in range(64):
        archive(archivist, visit(f"s{n:02}", "A", at=NOW + n), NOW + n)
    archivist.tidy(0)
    assert len(list(archivist.folder.glob("events/*"))) <= 6
    assert archivist.events().collect()["session_id"].to_list() == [f"s{n:02}" for n in range(64)]


def test_retention_deletes_old_days(archivist):
    for day in range(4):
        archive(archivist, visit(f"day{day}", "A"), NOW + day * DAY_MS)
    archivist.tidy(NOW + 2 * DAY_MS)
    assert sessions(archivist) == sorted(on_disk(archivist)) == ["day2", "day3"]


def test_an_erasure_takes_a_users_whole_sessions_but_no_new_beginning(archivist):
    archive(archivist, visit("login", "A") + order("gone", "A") + visit("other", "A", user_id="bob"))
    archive(archivist, visit("login", "B", user_id="ann"), NOW + DAY_MS)
    archive(archivist, visit("later", "C", user_id="ann") + visit("gone", "D"), NOW + 3 * DAY_MS)
    at = NOW + 2 * DAY_MS
    archivist.erase(archivist.covered([Erasure("user", "ann", at), Erasure("session", "gone", at)]))
    archivist.tidy(0)
    assert sessions(archivist) == ["gone", "later", "other"]
    assert archivist.events().filter(session_id="gone").collect()["sku"].to_list() == ["D"]
    assert "login" not in on_disk(archivist)


def test_a_reader_keeps_its_files(archivist, local):
    archive(archivist, visit("a", "A"))
    with read_archive(local) as reading:
        archivist.erase({"a": NOW})
        archivist.tidy(0)
        assert reading.events().collect()["session_id"].to_list() == ["a"]
        assert reading.exposures().collect().is_empty()
    archivist.tidy(0)
    assert not on_disk(archivist)


@pytest.mark.parametrize(("text", "message"), [('{"format": 2}', "has format 2"), ('{"for', "is damaged")])
def test_an_unreadable_archive_is_refused(archivist, text, message):
    (archivist.folder / MANIFEST).write_text(text)
    with pytest.raises(InputError, match=message):
        Archive(archivist.folder)
