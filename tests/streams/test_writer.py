import asyncio

import pytest
from aiokafka.errors import KafkaError
from pipeline_support import read_topic

from streams.clients import open_producer
from streams.records import Record
from streams.topics import open_topics
from streams.writer import send


async def test_no_batch_is_stored_before_one_that_failed(settings, monkeypatch):
    topic = (await open_topics(settings)).topic("rejected")
    records = [Record(topic, 0, None, b'{"number": %d, "text": "%s"}' % (n, b"x" * 100)) for n in range(30)]
    async with open_producer(settings, max_batch_size=1000) as producer:
        send_batch, calls = producer.send_batch, []

        async def second_fails(batch, topic, partition):
            calls.append(batch)
            if len(calls) != 2:
                return await send_batch(batch, topic, partition=partition)
            lost = asyncio.Future()
            lost.set_exception(KafkaError())
            return lost

        monkeypatch.setattr(producer, "send_batch", second_fails)
        with pytest.raises(KafkaError):
            await send(producer, records)
        await send(producer, records)
    numbers = [record["number"] for record in await read_topic(settings, topic)]
    assert len(numbers) > 30
    assert list(dict.fromkeys(numbers)) == list(range(30))
