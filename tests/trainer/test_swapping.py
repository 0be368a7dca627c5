"""Scorers that change model while they make lists."""

import asyncio
import os
import sys
from dataclasses import replace
from pathlib import Path
from urllib.request import Request, urlopen

import psutil
import pytest
from learning_support import archive, order, visit
from pipeline_support import connect, until
from support import eventually, first_list, program, run_cli
from test_live_learning import recommends, sell

from firstview.processes import Child
from firstview.servers import free_port
from firstview.stack import running
from recommender.store import open_store
from streams.clients import now_ms
from streams.heartbeat import living
from streams.roundtrip import exact
from workers.trainer.archive import archive_folder
from workers.trainer.archivist import Archivist
from workers.trainer.lineage import Lineage


@pytest.mark.slow
async def test_200_swaps_drop_no_list_and_leave_memory_flat(settings, model_folder, tmp_path):
    settings = replace(exact(settings), model=str(model_folder), data=str(tmp_path), refresh_seconds=0.02)
    archive_folder(settings).mkdir(parents=True)
    archivist = Archivist(archive_folder(settings))
    lineage, sent, memory = Lineage(open_store(settings), archivist, settings.model), 0, []

    async def send():
        nonlocal sent
        while True:
            written = pipeline.write(visit(f"s{sent}", "P0001", at=now_ms()), True)
            sent += 1
            await asyncio.gather(written, asyncio.sleep(0.02))

    def next_version(number):
        lineage.save_version("refreshed")
        archive(archivist, order(f"buyer{number}", "P0001", "P0003"), now_ms())
        lineage.learn()

    async def has_swapped():
        return f"{lineage.model.name}+1" in [
            beat.model for beat in await living(pipeline.redis, pipeline.names)
        ]

    with running(settings, ("sessions", "scorer")) as stack:
        scorer = psutil.Process(stack.pids["scorer"])
        async with connect(settings) as pipeline:
            sending = asyncio.create_task(send())
            for number in range(200):
                await asyncio.to_thread(next_version, number)
                await until(has_swapped, 300)
                memory.append(scorer.memory_info().rss / 1e6)
            sending.cancel()
            await asyncio.sleep(1)
            lists = await pipeline.lists()
        assert not stack.supervisor.exits
    print(f"{sent} lists; MB at swaps 20, 100, 200: {memory[19]:.0f} {memory[99]:.0f} {memory[-1]:.0f}")
    assert len(lists) == sent
    assert all(
        len(each) == 1 and len(each[0].items) == 20 and not each[0].fallback for each in lists.values()
    )
    assert len({each[0].model for each in lists.values()}) > 150
    assert min(memory[-20:]) < min(memory[20:40]) + 10


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    """An S3 server on loopback. The made-up keys keep the client from looking for real ones."""
    pytest.importorskip("s3fs")
    port = free_port()
    address = f"http://127.0.0.1:{port}"
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    variables = {"ENDPOINT_URL": address, "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}
    variables |= {"DEFAULT_REGION": "us-east-1", "EC2_METADATA_DISABLED": "true"}
    variables |= {"CONFIG_FILE": os.devnull, "SHARED_CREDENTIALS_FILE": os.devnull}
    for name, value in variables.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def made():
        try:
            return urlopen(Request(f"{address}/shop", method="PUT")).status == 200
        except OSError:
            return False

    with (tmp_path / "s3.log").open("wb") as output:
        server = Child([program("moto_server"), "-H", "127.0.0.1", "-p", str(port)], dict(os.environ), output)
        try:
            eventually(made, every=0.3)
            yield "s3://shop/models"
        finally:
            server.kill()


@pytest.mark.slow
def test_models_travel_through_object_storage(settings, model_folder, bucket, tmp_path):
    """Only the trainer has the starting model and a data folder, as if the others were on other machines."""
    settings = replace(settings, model_store=bucket, refresh_seconds=0.3)
    own = replace(settings, model=str(model_folder), data=str(tmp_path / "data"))
    with running(settings, ("sessions", "scorer", "gateway")) as stack:
        with running(own, ("trainer",)):
            sell(stack, "TENT", "PEGS")
            eventually(lambda: recommends(stack, "TENT", "PEGS"), timeout=300, every=0.5)
        assert len(first_list(stack.url, settings.api_key, "P0001")["items"]) == 20

        store = open_store(settings)
        lineage = Lineage(store, Archivist(archive_folder(own)), None)
        for _ in range(8):
            lineage.save_version("refreshed")
        assert len(store._files.ls(f"{bucket}/{settings.prefix}/bases")) == len(lineage.head.versions) < 9
        eventually(lambda: first_list(stack.url, settings.api_key, "P0001")["model"] == lineage.model.name)

        assert not run_cli(
            "models", "rollback", 1, "--model-store", bucket, "--prefix", settings.prefix
        ).returncode
        eventually(lambda: not recommends(stack, "TENT", "PEGS"), every=0.5)
    assert not (tmp_path / "data" / "models").exists()
