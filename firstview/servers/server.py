"""What the local Kafka and Redis have in common."""

import random
import shutil
import socket
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

from firstview.processes import Child
from schemas.errors import InputError

LOOPBACK = "127.0.0.1"
START_SECONDS = 180
STOP_SECONDS = 30

# Below the range that outgoing connections use, so none takes a port while its server starts or restarts.
_ports = iter(random.SystemRandom().sample(range(15_000, 32_000), 17_000))


def free_port() -> int:
    """A loopback port that nothing listens on, and that this process was not given before."""
    for port in _ports:
        with socket.socket() as probe:
            try:
                probe.bind((LOOPBACK, port))
            except OSError:
                continue
        return port
    raise OSError("No free port")


class Server(ABC):
    """A server with its files in `folder`. It keeps its port over any number of stops and starts."""

    ready_line: str

    def __init__(self, folder: Path, durable: bool = True) -> None:
        self.folder = folder.absolute()
        self.durable = durable
        self.port = free_port()
        self.child: Child | None = None
        self._log = self.folder / "server.log"

    @abstractmethod
    def prepare(self) -> list[str]:
        """Write the files that the server needs, and return its command."""

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def launch(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        command = self.prepare()
        with self._log.open("wb") as log:
            self.child = Child(command, output=log)

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while self.ready_line not in (log := self._log.read_text(errors="replace")):
            if not self.running or time.monotonic() > deadline:
                self.kill()
                raise InputError(f"{type(self).__name__} did not start in {self.folder}:\n{log[-2000:]}")
            time.sleep(0.05)

    @property
    def running(self) -> bool:
        return self.child is not None and self.child.status is None

    def stop(self) -> None:
        if self.child:
            self.child.terminate()
            self.child.wait(STOP_SECONDS)

    def kill(self) -> None:
        if self.child:
            self.child.kill()

    def wipe(self) -> None:
        """Kill the server and delete its data, so that it next starts empty."""
        self.kill()
        shutil.rmtree(self.folder)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.durable:
            self.stop()
        else:
            self.kill()
