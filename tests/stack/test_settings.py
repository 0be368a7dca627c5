import os
from dataclasses import replace

import pytest

from schemas.errors import InputError
from schemas.settings import Settings, load_settings


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_flags_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    (tmp_path / "firstview.toml").write_text('port = 1\nprefix = "file"\nlinger_ms = 9')
    monkeypatch.setenv("FIRSTVIEW_PORT", "2")
    monkeypatch.setenv("FIRSTVIEW_PREFIX", "variable")
    assert load_settings(port=3, prefix=None) == replace(Settings(), port=3, prefix="variable", linger_ms=9)


def test_a_named_file_replaces_the_default_one(tmp_path, monkeypatch):
    for port, name in enumerate(("firstview", "variable", "flag"), 1):
        (tmp_path / f"{name}.toml").write_text(f"port = {port}", "utf-8-sig")
    monkeypatch.setenv("FIRSTVIEW_CONFIG", "variable.toml")
    assert (load_settings().port, load_settings("flag.toml").port) == (2, 3)


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("prefix", "007", "007"),
        ("model", "null", "null"),
        ("model", "", None),
        ("first_view_only", "true", True),
        ("first_view_only", "0", False),
        ("max_per_brand", "2", 2),
        ("block", "007, 1e5", ("007", "1e5")),
        ("block", '["a,b"]', ("a,b",)),
        ("boost", '{"a": 2}', {"a": 2.0}),
    ],
)
def test_a_variable_is_read_as_its_settings_type(name, text, value, monkeypatch):
    monkeypatch.setenv(f"FIRSTVIEW_{name.upper()}", text)
    assert getattr(load_settings(), name) == value


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("prot = 1", "`prot` in firstview.toml is not a setting. Did you mean `port`?"),
        ("[gateway]\nport = 1", "`gateway` in firstview.toml is not a setting"),
        ('port = "eighty"', "`port` in firstview.toml is wrong: Expected `int`"),
        ("block = [7]", "`block` in firstview.toml is wrong: Expected `str`"),
        ("port = ", "Cannot read settings from firstview.toml"),
        ("partitions = 0", "partitions"),
    ],
)
def test_a_wrong_file_is_refused_with_the_place_and_cause(content, message, tmp_path):
    (tmp_path / "firstview.toml").write_text(content)
    with pytest.raises(InputError) as refusal:
        load_settings()
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "text"),
    [("FIRSTVIEW_APIKEY", "hunter2"), ("FIRSTVIEW_PORT", "hunter2"), ("FIRSTVIEW_BOOST", "{hunter2")],
)
def test_a_wrong_variable_is_named_but_not_quoted(name, text, monkeypatch):
    monkeypatch.setenv(name, text)
    with pytest.raises(InputError, match=name) as refusal:
        load_settings()
    assert "hunter2" not in str(refusal.value)


def test_a_missing_file_is_refused_and_an_empty_one_is_not():
    assert load_settings(os.devnull) == Settings()
    with pytest.raises(InputError, match=r"nowhere\.toml"):
        load_settings("nowhere.toml")


def test_secrets_stay_out_of_repr():
    secret = "hunter2" * 5
    settings = Settings(api_key=secret, kafka_password=secret, redis=f"redis://:{secret}@127.0.0.1")
    assert secret not in repr(settings)
