"""The examples of docs/events.md, as they are written, and `replay`."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
from pipeline_support import connect, read_topic, until
from support import program, run_cli

from recommender.logs import by_time, events_frame, iter_events
from schemas.events import Event
from streams.lists import Lists
from streams.records import unpack
from streams.replay import replay

PAGE = (Path(__file__).parents[2] / "docs" / "events.md").read_text()


@pytest.mark.parametrize("tool", ["curl", "aiokafka", "kcat"])
async def test_a_documented_producer_gets_a_first_view_list(stack, tool):
    settings = stack.settings
    language, example = re.search(rf"### With {tool}.*?```(\w+)\n(.*?)```", PAGE, re.DOTALL).groups()
    if language == "sh":
        program(tool)
    variables = {
        "GATEWAY": stack.url,
        "FIRSTVIEW_API_KEY": settings.api_key,
        "FIRSTVIEW_KAFKA": settings.kafka,
    }
    subprocess.run(  # noqa: ASYNC221
        [
            "sh" if language == "sh" else sys.executable,
            "-c",
            example.replace("firstview.", f"{settings.prefix}."),
        ],
        env=os.environ | variables | {"no_proxy": "127.0.0.1"},
        check=True,
        timeout=120,
    )
    async with connect(settings) as pipeline:

        async def listed():
            return (await Lists(pipeline.redis, pipeline.names).latest([f"from-{tool}"]))[0]

        assert (await until(listed)).trigger == "first_view"


async def records_of(pipeline):
    def read(record):
        return record.partition, unpack(pipeline.names, record.partition, record.key, record.value, 0).placed

    return await read_topic(pipeline.settings, pipeline.names.topic("events"), read)


async def test_replay_sends_a_shuffled_file_in_time_order_with_whole_blocks(settings, shop, tmp_path):
    events = shop.events.select("session_id", "timestamp", "type", "sku").filter(pl.col("sku").is_not_null())
    events = events.with_columns(pl.col("timestamp") // 60_000 * 60_000).unique()
    events.sample(fraction=1, shuffle=True, seed=1).write_csv(log := tmp_path / "log.csv")
    variables = {"FIRSTVIEW_KAFKA": settings.kafka, "FIRSTVIEW_PREFIX": settings.prefix}
    assert "--prefix" in run_cli("replay", log, env=variables).stderr

    result = run_cli("replay", log, "--prefix", settings.prefix, env=variables)
    assert f"Sent {len(events):,} events" in result.stdout
    assert "No session worker" in result.stderr
    async with connect(settings) as pipeline:
        records = await records_of(pipeline)
    assert sum(len(placed) for _, placed in records) == len(events)
    newest = {}
    for partition, placed in records:
        assert min(event.timestamp for event in placed) > newest.get(partition, 0)
        newest[partition] = max(event.timestamp for event in placed)


async def test_replay_is_no_faster_than_its_speed(settings):
    events = events_frame(Event("s", minute * 60_000, "view", "A") for minute in range(4))
    async with connect(settings) as pipeline:
        began = time.monotonic()
        await replay(pipeline.producer, pipeline.names, by_time(events), speed=600)
        assert time.monotonic() - began > 0.29
        assert [event for _, placed in await records_of(pipeline) for event in placed] == list(
            iter_events(events)
        )
