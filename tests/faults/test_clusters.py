"""Servers as a shop runs them: a Redis Cluster, and Kafka and Redis behind TLS, passwords and ACLs."""

import asyncio
import secrets
import shlex
import subprocess
from contextlib import ExitStack
from dataclasses import replace

import pytest
from aiokafka.admin import NewTopic
from aiokafka.protocol.admin import CreateAclsRequest
from pipeline_support import Offline, exact_settings, until
from redis import Redis as RedisClient
from rig import Browser, client, rigged
from support import eventually, program

from firstview.servers import Kafka, Redis, free_port
from firstview.stack import Worker, running
from schemas.errors import InputError
from schemas.events import Event
from schemas.settings import Settings
from streams.access import setup_script
from streams.clients import open_admin
from streams.topics import open_topics

pytestmark = pytest.mark.faults


@pytest.fixture
def nodes(tmp_path):
    with ExitStack() as exits:
        buses = [free_port() for _ in range(3)]
        nodes = [
            exits.enter_context(
                Redis(tmp_path / str(bus), options=["--cluster-enabled", "yes", "--cluster-port", str(bus)])
            )
            for bus in buses
        ]
        clients = [exits.enter_context(RedisClient.from_url(node.address)) for node in nodes]
        for number, each in enumerate(clients):
            each.execute_command("CLUSTER ADDSLOTSRANGE", number * 5462, min(16383, number * 5462 + 5461))
            each.execute_command("CLUSTER MEET", "127.0.0.1", nodes[0].port, buses[0])
        eventually(lambda: all(each.cluster("INFO")["cluster_state"] == "ok" for each in clients))
        yield list(zip(nodes, clients, strict=True))


async def test_two_of_each_worker_share_a_three_node_redis_cluster(servers, nodes, shop, model_folder):
    settings = exact_settings(replace(servers, redis=nodes[0][0].address, redis_cluster=True), model_folder)
    other = replace(settings, port=free_port())
    with (
        running(settings, ("sessions", "sessions", "scorer", "scorer", "gateway")) as stack,
        Worker("gateway", other),
    ):
        async with (
            rigged(stack, redis=nodes[1][0]) as rig,
            client(f"http://127.0.0.1:{other.port}", other.api_key) as web,
        ):
            for name in ("sessions", "sessions-2", "scorer", "scorer-2"):
                await until(lambda name=name: rig.served_by(stack.pids[name]))

            async def flush_a_node():
                nodes[2][1].flushall()

            rig.flush_a_node = flush_a_node
            faults = [("flush_a_node",), ("restart_redis",), ("kill", "scorer")]
            await rig.survives(shop.events.head(6000), Offline(model_folder), faults)
            assert all(each.dbsize() > 100 for _, each in nodes)

            browser = Browser("across")
            watching = asyncio.create_task(browser.watch(web))
            event = {"session_id": "across", "type": "view", "sku": "P0003", "user_id": "u"}

            async def pushed():
                return browser.latest

            assert (await rig.web.post("/v1/events", json=event)).status == 202
            await until(pushed)
            watching.cancel()
            assert (await web.get("/v1/sessions/across/explanation")).status == 200
            assert (await web.delete("/v1/users/u")).status == 204
            assert (await rig.web.get("/v1/sessions/across/recommendations")).status == 404
            assert (await (await web.get("/metrics")).text()).count("firstview_worker_lists_total{") == 2


@pytest.fixture
def pem(tmp_path):
    """A self-signed certificate with its key."""
    path = tmp_path / "server.pem"
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    request = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "-", *names]
    path.write_bytes(subprocess.run(request, check=True, capture_output=True).stdout)
    return str(path)


@pytest.fixture
def guarded(tmp_path, pem):
    """Settings for the servers' administrator, and for a user who at first has no rights."""
    password, secure_port, redis_port = secrets.token_hex(8), free_port(), free_port()
    kafka = Kafka(tmp_path / "kafka", durable=False)
    kafka.properties["listeners"] += f",SASL_SSL://127.0.0.1:{secure_port}"
    kafka.properties["listener.security.protocol.map"] += ",SASL_SSL:SASL_SSL"
    kafka.properties |= {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'org.apache.kafka.common.security.plain.PlainLoginModule required user_shop="{password}";'
        ),
        "listener.name.sasl_ssl.ssl.client.auth": "required",
        **{f"ssl.{store}.type": "PEM" for store in ("keystore", "truststore")},
        **{f"ssl.{store}.location": pem for store in ("keystore", "truststore")},
    }
    tls = ["--port", "0", "--tls-port", str(redis_port), "--tls-cert-file", pem, "--tls-key-file", pem]
    with (
        kafka,
        Redis(tmp_path / "redis", options=[*tls, "--tls-auth-clients", "no", "--requirepass", password]),
    ):
        user = Settings(
            kafka=f"127.0.0.1:{secure_port}",
            kafka_ca=pem,
            kafka_certificate=pem,
            kafka_username="shop",
            kafka_password=password,
            redis=f"rediss://:{password}@127.0.0.1:{redis_port}?ssl_ca_certs={pem}",
        )
        yield Settings(kafka=kafka.address), user


async def administer(administrator, script):
    """Do what Kafka's own tools would do with these commands."""
    codes = {"Read": 3, "Write": 4, "DescribeConfigs": 10, "--topic": 2, "--group": 3}
    async with open_admin(administrator) as admin:
        for words in filter(None, (shlex.split(line, comments=True) for line in script)):

            def given(flag, words=words):
                return [words[at + 1] for at, word in enumerate(words) if word == flag]

            if words[0] == "kafka-topics.sh":
                config = dict(each.split("=") for each in given("--config"))
                await admin.create_topics(
                    [NewTopic(*given("--topic"), int(*given("--partitions")), 1, None, config)]
                )
            kind = "--topic" if given("--topic") else "--group"
            pattern = 4 if given("--resource-pattern-type") == ["prefixed"] else 3
            for operation in given("--operation"):
                grant = (
                    codes[kind],
                    *given(kind),
                    pattern,
                    *given("--allow-principal"),
                    "*",
                    codes[operation],
                    3,
                )
                response = await admin._send_request(CreateAclsRequest(*grant))
                assert response.creation_responses[0][0] == 0


async def test_the_printed_topics_and_rights_are_enough_over_sasl_and_tls(guarded, model_folder, capfd):
    administrator, user = guarded
    settings = exact_settings(user, model_folder, log_level="debug")
    for wrong in ({"kafka_password": "wrong"}, {"kafka_ca": None}, {"kafka_certificate": None}):
        with pytest.raises(InputError, match="TLS and SASL"):
            await open_topics(replace(settings, **wrong))
    with pytest.raises(InputError, match="firstview topics"):
        await open_topics(settings)

    await administer(administrator, setup_script(settings))
    with running(settings) as stack:
        async with rigged(stack) as rig:
            await rig.pipeline.write([Event("s", 1, "view", "P0003")])
            assert (await rig.web.post("/v1/events", data="[null]")).status == 400
            assert (await rig.web.post("/v1/products", json={"sku": "new"})).status == 202
            assert len((await rig.pipeline.lists())["s"]) == 1
            await rig.pipeline.lose_redis()

            async def back():
                return (
                    await rig.web.get("/v1/sessions/s/recommendations")
                ).ok and await rig.pipeline.session("s")

            await until(back)
            assert (await rig.web.delete("/v1/sessions/s")).status == 204
        assert not stack.supervisor.exits
    logged = capfd.readouterr().err
    assert "Authorization" not in logged
    assert settings.kafka_password not in logged
