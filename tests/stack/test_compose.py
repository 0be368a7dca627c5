"""Docker's own Compose reads the file. Its services then run as plain processes, with no engine."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from support import FIRSTVIEW, eventually, first_list

from firstview.processes import Child
from firstview.servers import Kafka, Redis, fetch, free_port

FILE = Path(__file__).parents[2] / "docker-compose.yml"
KEY = secrets.token_hex(32)


def compose_config(**variables):
    compose = fetch.conda_package("docker-compose", "5") / "bin" / "docker-compose"
    command = [compose, "--file", FILE, "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_there_is_no_default_secret():
    result = compose_config()
    assert result.returncode and "FIRSTVIEW_API_KEY" in result.stderr


def test_only_the_gateway_is_published_and_has_the_key():
    services = json.loads(compose_config(FIRSTVIEW_API_KEY=KEY).stdout)["services"]
    published = [(name, port["host_ip"]) for name in services for port in services[name].get("ports", ())]
    assert published == [("gateway", "127.0.0.1")]
    assert [name for name in services if KEY in json.dumps(services[name])] == ["gateway"]
    assert services["kafka"]["image"] == f"apache/kafka:{fetch.KAFKA_VERSION}"


def test_the_services_commands_make_a_working_stack(model_folder, tmp_path):
    text = compose_config(FIRSTVIEW_API_KEY=KEY, FIRSTVIEW_MODEL=str(model_folder)).stdout
    kafka, redis, port = Kafka(tmp_path / "kafka", False), Redis(tmp_path / "redis", False), free_port()
    for in_a_container, here in {
        "kafka:9092": kafka.address,
        "kafka:9093": f"127.0.0.1:{free_port()}",
        "redis://redis:6379": redis.address,
        "0.0.0.0": "127.0.0.1",
        '"8000"': f'"{port}"',
        "127.0.0.1:8000/": f"127.0.0.1:{port}/",
        '"/var/lib/kafka/data"': json.dumps(kafka.properties["log.dirs"]),
        '"/data"': json.dumps(str(tmp_path / "data")),
        '"/model"': json.dumps(str(model_folder)),
    }.items():
        assert in_a_container in text
        text = text.replace(in_a_container, here)
    services = json.loads(text)["services"]
    # Kafka's image turns KAFKA_NODE_ID into node.id, and so on.
    kafka.properties = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): value
        for name, value in services.pop("kafka")["environment"].items()
    }
    redis.options = services.pop("redis")["command"][1:]

    with kafka, redis, ExitStack() as exits:
        workers = []
        for service in services.values():
            workers.append(Child([*FIRSTVIEW, *service["command"]], os.environ | service["environment"]))
            exits.callback(workers[-1].kill)
        probe = [sys.executable, *services["gateway"]["healthcheck"]["test"][2:]]
        eventually(lambda: subprocess.run(probe, capture_output=True).returncode == 0, timeout=300, every=0.5)
        assert len(first_list(f"http://127.0.0.1:{port}", KEY, "P0007")["items"]) == 20
        assert [worker.status for worker in workers] == [None] * 4
