"""A real Kafka and a real Redis, as child processes on loopback, for whoever has none of their own."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from firstview.servers.kafka import Kafka
from firstview.servers.redis import Redis
from firstview.servers.server import Server, free_port
from schemas.errors import InputError
from schemas.settings import Settings

__all__ = ["Kafka", "Redis", "Server", "free_port", "local_servers", "servers"]


@contextmanager
def servers(settings: Settings) -> Iterator[Settings]:
    """The settings with `kafka` and `redis` filled in. Servers that they did not name run until the exit."""
    with local_servers(settings) as (filled_in, _):
        yield filled_in


@contextmanager
def local_servers(settings: Settings) -> Iterator[tuple[Settings, dict[str, Server]]]:
    """As `servers`, and with those that were started, by name. Their data stays if `settings.data` is set."""
    with ExitStack() as exits:
        started: dict[str, Server] = {}
        if not (settings.kafka and settings.redis):
            folder = Path(settings.data or exits.enter_context(TemporaryDirectory(prefix="firstview-")))
            exits.enter_context(_locked(folder))
            durable = settings.data is not None
            if not settings.redis:
                started["redis"] = redis = exits.enter_context(Redis(folder / "redis", durable))
                settings = replace(settings, redis=redis.address)
            if not settings.kafka:
                started["kafka"] = kafka = exits.enter_context(Kafka(folder / "kafka", durable))
                settings = replace(settings, kafka=kafka.address)
        yield settings, started


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "servers.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"Another firstview is running on {folder}. Stop it, or choose other --data."
            ) from None
        yield
