"""Lets a gateway, which holds no model, ask a scorer how a session's ranking comes about."""

import asyncio
import logging
from collections.abc import Callable
from secrets import token_hex
from typing import cast

from msgspec import msgpack

from schemas.explanations import Explanation
from schemas.sessions import Session
from streams.clients import OUTAGES, AnyRedis
from streams.line import Line

WAIT_SECONDS = 3

log = logging.getLogger(__name__)


async def ask(redis: AnyRedis, prefix: str, session_id: str, session: Session) -> Explanation | None:
    """None if no scorer answers in time."""
    reply_to = f"{prefix}:explanation:{token_hex(16)}"
    await _post(redis, _questions(prefix), (reply_to, session_id, session))
    reply = await _take(redis, reply_to)
    return msgpack.decode(reply, type=Explanation) if reply else None


async def answer(redis: AnyRedis, prefix: str, explain: Callable[[str, Session], Explanation]) -> None:
    """Answer until cancelled. An operator's question must never stop a scorer."""
    while True:
        try:
            if question := await _take(redis, _questions(prefix)):
                reply_to, session_id, session = msgpack.decode(question, type=tuple[str, str, Session])
                await _post(redis, reply_to, explain(session_id, session))
        except OUTAGES:
            await asyncio.sleep(1)
        except Exception:
            log.exception("Could not explain a session")


def _questions(prefix: str) -> str:
    return f"{prefix}:questions:1"


async def _post(redis: AnyRedis, key: str, message: object) -> None:
    await Line(redis).send([("RPUSH", key, msgpack.encode(message)), ("EXPIRE", key, WAIT_SECONDS)])


async def _take(redis: AnyRedis, key: str) -> bytes | None:
    popped = await redis.blpop([key], WAIT_SECONDS)
    return cast(bytes, popped[1]) if popped else None
