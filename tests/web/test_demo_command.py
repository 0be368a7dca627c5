import re
import socket
from pathlib import Path

import pytest
from running_demo import running_demo
from support import eventually

from firstview.demo.run import demo_settings, run_demo
from schemas.errors import InputError
from schemas.settings import Settings

A_LIST = re.compile(r"ms  A visitor viewed \w+ [A-Z].*\n( +-> \w+ [A-Z].*\n){3}")


def test_the_terminal_shows_lists_with_product_names(demo):
    assert eventually(lambda: A_LIST.search(demo.output.read_text()))
    assert "prefix firstview-demo-" in demo.output.read_text()
    assert "Traceback" not in demo.output.read_text()


def test_the_demo_keeps_away_from_a_live_shop():
    live = Settings(kafka="kafka:9092", prefix="shop", data="/shop", input_topics=("clicks",), host="0.0.0.0")
    settings = demo_settings(live, Path("/demo"), 8080, 8081)
    assert settings.kafka == live.kafka
    assert (settings.data, settings.input_topics, settings.host) == (None, (), "127.0.0.1")


def test_a_busy_port_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="another --port"):
        run_demo(Settings(), taken.getsockname()[1], visitors=0)


@pytest.mark.slow
def test_ctrl_c_also_stops_the_servers_that_the_demo_started(tmp_path):
    with running_demo(tmp_path, {}) as demo:
        assert eventually(lambda: A_LIST.search(demo.output.read_text()))
