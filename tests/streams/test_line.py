import asyncio

import pytest
from redis.exceptions import ResponseError

from streams.clients import open_redis
from streams.line import OwnLine


async def test_replies_that_nobody_read_never_reach_the_next_call(settings):
    async with open_redis(settings) as redis:
        line = OwnLine(redis)
        with pytest.raises(ResponseError):
            await line.send([("NO-SUCH-COMMAND",), ("ECHO", "unread")])
        assert await line.send([("ECHO", "a"), ("ECHO", "b")]) == [b"a", b"b"]
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(line.send([("BLPOP", f"{settings.prefix}:empty", 5)]), 0.05)
        assert await line.send([("ECHO", "c")]) == [b"c"]
