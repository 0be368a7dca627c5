"""`firstview serve` as a user runs it, with servers of its own."""

import signal
import socket
import stat
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest
from support import FIRSTVIEW, alive, eventually, first_list, run_cli


@contextmanager
def serving(folder, *arguments):
    command = [*FIRSTVIEW, "serve", "--port", "0", *map(str, arguments)]
    with (
        (folder / "log").open("a") as log,
        psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=log, text=True) as serve,
    ):
        try:
            line = serve.stdout.readline()
            assert line.startswith("firstview is ready at "), (folder / "log").read_text()
            yield serve, line.split()[-1]
        finally:
            if serve.poll() is None:
                serve.kill()


def child_running(serve, word):
    for child in serve.children():
        with suppress(psutil.NoSuchProcess):
            if word in child.cmdline():
                return child
    return None


def test_serve_restarts_a_worker_keeps_its_secret_and_leaves_nothing_behind(model_folder, tmp_path):
    for package in ("schemas", "workers"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text("raise SystemExit('an unrelated package')")
    with serving(tmp_path, "--model", model_folder, "--data", "data") as (serve, url):
        key_file = tmp_path / "data" / "api_key"
        key = key_file.read_text()
        assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
        assert len(first_list(url, key, "P0007")["items"]) == 20

        family = serve.children(recursive=True)
        assert not any(key in word for child in family for word in child.cmdline())
        listening = [each for child in family for each in child.net_connections() if each.status == "LISTEN"]
        assert {each.laddr.ip.removeprefix("::ffff:") for each in listening} == {"127.0.0.1"}
        assert len(listening) == 4  # The gateway, Redis, and Kafka's broker and controller.

        killed = child_running(serve, "sessions")
        killed.kill()
        eventually(lambda: child_running(serve, "sessions") not in (None, killed))
        assert first_list(url, key, "P0008")["trigger"] == "first_view"

        family += serve.children(recursive=True)
        serve.terminate()
        assert serve.wait(120) == 0
        eventually(lambda: not alive(family))
        log = (tmp_path / "log").read_text()
        assert key not in serve.stdout.read() + log
        assert "Traceback" not in log


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_serve_without_a_model_starts_again_on_its_data_with_the_same_key(ending, tmp_path):
    keys = set()
    for _ in range(2):
        with serving(tmp_path, "--data", "dätä 一") as (serve, url):
            keys.add(key := (tmp_path / "dätä 一" / "api_key").read_text())
            assert first_list(url, key, "new")["items"][0]["sku"] == "new"
            family = serve.children(recursive=True)
            serve.send_signal(ending)
            eventually(lambda family=family: not alive([serve, *family]))
    assert len(keys) == 1


def test_a_port_in_use_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run_cli("serve", "--port", taken.getsockname()[1])
    assert result.returncode == 2 and "Choose another --port" in result.stderr


def test_a_folder_that_is_no_model_is_refused(tmp_path):
    result = run_cli("serve", "--port", 0, "--model", tmp_path)
    assert result.returncode == 2 and str(tmp_path) in result.stderr and "Traceback" not in result.stderr
