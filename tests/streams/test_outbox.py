import asyncio
from types import SimpleNamespace

import pytest
from aiokafka import TopicPartition
from aiokafka.errors import CommitFailedError

from streams.clients import open_producer
from workers.scorer import outbox

PARTITION = TopicPartition("requests", 0)


@pytest.mark.parametrize("kafka_answers", [True, False])
async def test_a_scorer_that_cannot_commit_ends_unless_kafka_is_away(settings, monkeypatch, kafka_answers):
    attempts = asyncio.Queue()

    async def commit(offsets):
        attempts.put_nowait(offsets)
        raise CommitFailedError

    async def no_answer():
        return False

    monkeypatch.setattr(outbox, "WEDGED_SECONDS", 0)
    monkeypatch.setattr(outbox, "COMMIT_SECONDS", 0)
    async with open_producer(settings) as producer:
        if not kafka_answers:
            producer = SimpleNamespace(client=SimpleNamespace(force_metadata_update=no_answer))
        box = outbox.Outbox(producer, SimpleNamespace(commit=commit, assignment=lambda: {PARTITION}), None)
        await box.put([], {PARTITION: 7})
        running = asyncio.create_task(box.run())
        if kafka_answers:
            with pytest.raises(RuntimeError, match="no commit"):
                await asyncio.wait_for(running, 60)
        else:
            assert [await asyncio.wait_for(attempts.get(), 60) for _ in range(3)] == [{PARTITION: 7}] * 3
            assert running.cancel()
