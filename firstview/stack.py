"""The whole product on one machine: servers, and supervised workers."""

import secrets
import socket
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory

from firstview.processes import BAD_INPUT
from firstview.servers import free_port, local_servers
from firstview.supervisor import Supervisor
from firstview.worker_process import Worker
from recommender.folder import read_manifest
from schemas.errors import InputError
from schemas.settings import Settings

WORKERS = ("sessions", "scorer", "gateway", "trainer")
FAILED_STARTS = 3
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Stack:
    settings: Settings
    supervisor: Supervisor

    @property
    def url(self) -> str:
        return f"http://{self._address}"

    @property
    def _address(self) -> str:
        host = _ANY_ADDRESS.get(self.settings.host, self.settings.host)
        return f"[{host}]:{self.settings.port}" if ":" in host else f"{host}:{self.settings.port}"

    @property
    def pids(self) -> dict[str, int]:
        """Of the workers and the local servers, by name."""
        servers = {name: server.child.pid for name, server in self.supervisor.servers.items() if server.child}
        return {name: worker.pid for name, worker in self.supervisor.workers.items()} | servers

    def wait_until_ready(self) -> None:
        """Return once /readyz is 200. Give up if a worker refuses its input or keeps failing."""
        earlier = len(self.supervisor.exits)
        while not self._is_ready():
            exits = self.supervisor.exits[earlier:]
            for name, status in exits:
                if status == BAD_INPUT or exits.count((name, status)) >= FAILED_STARTS:
                    raise InputError(f"The {name} worker could not start. Its own message is above.")
            time.sleep(0.1)

    def wait(self) -> None:
        """Block until Ctrl-C or SIGTERM."""
        while True:
            time.sleep(1)

    def _is_ready(self) -> bool:
        connection = HTTPConnection(self._address, timeout=5)
        try:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False
        finally:
            connection.close()


@contextmanager
def running(settings: Settings, workers: Sequence[str] = WORKERS) -> Iterator[Stack]:
    """Run those workers until the exit. Yields once the gateway, if there is one, is ready."""
    if settings.model:
        read_manifest(Path(settings.model))  # A wrong path is refused before any server starts.
    if "gateway" in workers:
        settings = replace(settings, port=settings.port or free_port())
        _check_port(settings)
    with ExitStack() as exits:
        settings, servers = exits.enter_context(local_servers(settings))
        if not settings.data:
            settings = replace(settings, data=exits.enter_context(TemporaryDirectory(prefix="firstview-")))
        if not settings.api_key:
            settings = replace(settings, api_key=_kept_key(key_file(settings)))
        processes = {label: Worker(name, settings) for label, name in _labelled(workers)}
        stack = Stack(settings, exits.enter_context(Supervisor(processes, servers)))
        if "gateway" in workers:
            stack.wait_until_ready()
        yield stack


def key_file(settings: Settings) -> Path:
    assert settings.data
    return Path(settings.data) / "api_key"


def _kept_key(path: Path) -> str:
    """The key in that file. The first start makes one, which only this user can read."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    if not (key := path.read_text().strip()):
        path.write_text(key := secrets.token_hex(32))
    return key


def _labelled(workers: Sequence[str]) -> Iterator[tuple[str, str]]:
    seen: Counter[str] = Counter()
    for name in workers:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}-{seen[name]}", name


def _check_port(settings: Settings) -> None:
    """Fail before anything starts. Otherwise another program's /readyz could pass for ours."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        raise InputError(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. Choose another --port."
        ) from None
