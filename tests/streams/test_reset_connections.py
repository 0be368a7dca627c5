import asyncio
import socket

import pytest
import uvloop

from streams.clients import open_producer


@pytest.mark.parametrize("turns", range(4))
def test_a_client_finds_its_brokers_again_whenever_it_asks_after_a_reset(settings, turns):
    """The client hears of a broken connection only some turns of the loop after uvloop has closed it."""

    async def run():
        async with open_producer(settings) as producer, asyncio.timeout(60):
            client = producer.client
            await client.force_metadata_update()
            (connection,) = client._conns.values()
            with connection._writer.get_extra_info("socket").dup() as same:
                same.shutdown(socket.SHUT_WR)
            connection._writer.write(b"fails")
            for _ in range(turns):
                await asyncio.sleep(0)
            await client.force_metadata_update()
            assert await client.force_metadata_update()

    uvloop.run(run())
