"""Redis commands in one round trip."""

import asyncio
from collections.abc import Sequence
from typing import Any

from redis.asyncio import RedisCluster
from redis.asyncio.connection import AbstractConnection

from streams.clients import TIMEOUT_SECONDS, AnyRedis

Command = Sequence[Any]


class Line:
    """Any number of callers may share one."""

    def __init__(self, redis: AnyRedis) -> None:
        self._redis = redis

    async def send(self, commands: Sequence[Command]) -> list[Any]:
        pipeline = self._redis.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        return list(await pipeline.execute())


class OwnLine(Line):
    """For one loop that every event passes. It keeps a connection, at half the cost of a pipeline."""

    _connection: AbstractConnection | None = None

    async def send(self, commands: Sequence[Command]) -> list[Any]:
        if isinstance(self._redis, RedisCluster):
            return await super().send(commands)
        if self._connection is None:
            pool = self._redis.connection_pool
            self._connection = await pool.get_connection()  # type: ignore[no-untyped-call]
            self._connection.socket_timeout = None  # It would start a task for each write.
        connection = self._connection
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await connection.send_packed_command(connection.pack_commands(commands), check_health=False)
                return [await connection.read_response() for _ in commands]
        except BaseException:
            await connection.disconnect(nowait=True)  # Or the next call would read this one's replies.
            raise
