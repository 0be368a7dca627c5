import socket
import subprocess
import sys
from dataclasses import replace

import pytest
import redis

from firstview.servers import Redis, fetch, servers
from schemas.errors import InputError
from schemas.settings import Settings

OWN_KAFKA = Settings(kafka="127.0.0.1:9092")  # Named only so that none is started; never contacted.


def test_redis_keeps_its_port_and_data_when_killed_but_not_when_wiped(tmp_path):
    with Redis(tmp_path / "a folder, ünusual") as server:
        redis.from_url(server.address).set("key", "kept")
        server.kill()
        server.start()
        assert redis.from_url(server.address).get("key") == b"kept"
        server.wipe()
        server.start()
        assert redis.from_url(server.address).get("key") is None
    assert not server.running


def test_a_server_that_cannot_start_says_why(tmp_path):
    server = Redis(tmp_path)
    with socket.create_server(("127.0.0.1", server.port)), pytest.raises(InputError, match="already in use"):
        server.start()


def test_two_stacks_cannot_share_a_data_folder(tmp_path):
    settings = replace(OWN_KAFKA, data=str(tmp_path))
    with servers(settings) as first:
        with pytest.raises(InputError, match="Another firstview"), servers(settings):
            pass
        assert first.kafka == OWN_KAFKA.kafka
        assert redis.from_url(first.redis).ping()


def test_a_failed_fetch_is_explained_and_tried_again_but_a_good_one_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(fetch, "user_cache_path", lambda *_, **__: tmp_path)

    def fail(folder):
        (folder / "half").touch()
        raise OSError("no network")

    with pytest.raises(InputError, match=r"FIRSTVIEW_KAFKA.*no network"):
        fetch._once("thing", fail)
    folder = fetch._once("thing", lambda folder: (folder / "whole").touch())
    assert fetch._once("thing", fail) == folder
    assert (folder / "whole").exists() and not (folder / "half").exists()


@pytest.mark.slow
def test_servers_start_on_an_empty_cache_without_java_or_maven(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    program = """
import shutil; shutil.which = lambda name: None
from firstview.servers import fetch, servers
from schemas.settings import Settings
with servers(Settings()): print(fetch.java_home())
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout.startswith(str(tmp_path)), result.stderr
