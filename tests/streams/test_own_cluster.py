"""A shop with topics, groups and fields of its own."""

import asyncio
import shlex
from dataclasses import replace

import pytest
from aiokafka.admin import NewTopic
from msgspec import json
from pipeline_support import connect, read_topic, until
from support import run_cli

from firstview.stack import Worker
from schemas.errors import InputError
from schemas.names import Names
from schemas.settings import Settings
from streams.clients import open_admin
from streams.context import open_context
from streams.requests import unpack_requests
from streams.topics import needed_topics, open_topics


async def create(settings, name, partitions):
    async with open_admin(settings) as admin:
        await admin.create_topics([NewTopic(name, partitions, 1)])
        await until(lambda: _exists(admin, name))


async def _exists(admin, name):
    return name in await admin.list_topics()


async def test_a_shops_own_topic_is_mapped_and_may_get_first_view_lists_only(settings, prefix):
    clicks = f"{prefix}-clicks"
    await create(settings, clicks, 3)
    settings = replace(
        settings,
        group_prefix=f"{prefix}-team",
        input_topics=(clicks,),
        input_fields=("session_id=visit", "timestamp=at", "type=what", "sku=item.id"),
        input_actions=("view=pdp",),
        first_view_only=True,
        partitions=1,
    )
    async with connect(settings) as pipeline:
        for second, sku in enumerate((7, 8)):
            event = {"visit": "v", "at": f"2024-01-01T00:00:0{second}Z", "what": "pdp", "item": {"id": sku}}
            await pipeline.producer.send_and_wait(clicks, json.encode(event), b"v")

        async def both_merged():
            return (session := await pipeline.session("v")) and len(session.steps) == 2

        with Worker("sessions", settings):
            await until(both_merged)
            async with open_admin(settings) as admin:
                groups = {group for group, *_ in await admin.list_consumer_groups() if prefix in group}
    [[request]] = await read_topic(settings, f"{prefix}.requests", lambda r: unpack_requests(r.key, r.value))
    assert (request.trigger, request.session.steps) == ("first_view", [(1704067200000, 0, "7")])
    assert groups == {f"{prefix}-team.forward", f"{prefix}-team.sessions"}


async def test_workers_that_start_together_agree_on_the_partitions_of_the_first(settings):
    first = await asyncio.gather(*(open_topics(replace(settings, partitions=2)) for _ in range(3)))
    assert {*first, await open_topics(replace(settings, partitions=5))} == {Names(settings.prefix, 2)}


async def test_topics_that_would_give_wrong_results_are_refused(settings, prefix):
    settings = replace(settings, input_topics=("missing",))
    await create(settings, f"{prefix}.events", 1)
    with pytest.raises(InputError, match="input topic missing does not exist"):
        await open_topics(settings)
    with pytest.raises(InputError, match="LogAppendTime"):
        await open_topics(replace(settings, input_topics=()))


@pytest.mark.parametrize(
    ("wrong", "message"),
    [({"redis_cluster": True}, "redis_cluster"), ({"redis": "localhost"}, "redis://")],
)
async def test_a_wrong_redis_setting_is_named_at_the_start(settings, wrong, message):
    with pytest.raises(InputError, match=message):
        async with open_context(replace(settings, **wrong), "sessions"):
            pass


@pytest.mark.parametrize(
    "wrong", [{"kafka": "kafka://host:9092"}, {"prefix": "a{b}"}, {"input_fields": ("item=sku",)}]
)
def test_settings_that_cannot_work_are_refused(wrong):
    with pytest.raises(InputError):
        Settings(**wrong).check_pipeline()


def test_the_topics_command_names_every_topic_and_right(settings):
    result = run_cli("topics", "--prefix", settings.prefix)
    commands = [words for line in result.stdout.splitlines() if (words := shlex.split(line, comments=True))]
    topics = {topic.name for topic in needed_topics(settings, Names(settings.prefix, 4))}
    for program in ("kafka-topics.sh", "kafka-acls.sh"):
        named = [words for words in commands if words[0] == program and "--topic" in words]
        assert {words[words.index("--topic") + 1] for words in named} == topics
