from collections.abc import Sequence
from pathlib import Path

from firstview.servers import fetch
from firstview.servers.server import LOOPBACK, Server


class Redis(Server):
    """A Redis server. `options` are further arguments of `redis-server`."""

    ready_line = "Ready to accept connections"

    def __init__(self, folder: Path, durable: bool = True, options: Sequence[str] = ()) -> None:
        super().__init__(folder, durable)
        self.options = options

    @property
    def address(self) -> str:
        return f"redis://{LOOPBACK}:{self.port}"

    def prepare(self) -> list[str]:
        return [
            str(fetch.redis_server()),
            *("--bind", LOOPBACK, "--port", str(self.port), "--dir", str(self.folder)),
            *("--save", "", "--appendonly", "yes" if self.durable else "no"),
            *self.options,
        ]
