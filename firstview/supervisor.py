"""Keeps workers and local servers running."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Mapping
from typing import Self

from firstview.servers import Server
from firstview.worker_process import Worker

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.2
LONGEST_PAUSE_SECONDS = 5
HEALTHY_SECONDS = 30


class Supervisor:
    """Starts the workers, and restarts whatever ends: at once, or after a pause if it keeps failing."""

    def __init__(self, workers: Mapping[str, Worker], servers: Mapping[str, Server]) -> None:
        self.workers = workers
        self.servers = servers
        self.exits: list[tuple[str, int]] = []
        """The name and status of each process that ended by itself."""
        self._failures: Counter[str] = Counter()
        self._started: dict[str, float] = {}
        self._due: dict[str, float] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="supervisor", daemon=True)

    def __enter__(self) -> Self:
        for worker in self.workers.values():
            worker.start()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        for worker in self.workers.values():
            worker.child.terminate()
        for worker in self.workers.values():
            worker.wait()

    def _watch(self) -> None:
        processes: dict[str, Server | Worker] = {**self.servers, **self.workers}
        while not self._stopping.wait(CHECK_SECONDS):
            for name, process in processes.items():
                if process.child and process.child.status is not None:
                    self._restart_when_due(name, process, process.child.status)

    def _restart_when_due(self, name: str, process: Server | Worker, status: int) -> None:
        now = time.monotonic()
        if name not in self._due:
            log.warning("A process ended, and will restart", extra={"ended": name, "status": status})
            self.exits.append((name, status))
            process.kill()
            if now - self._started.get(name, 0) > HEALTHY_SECONDS:
                self._failures[name] = 0
            self._due[name] = now + min(self._failures[name], LONGEST_PAUSE_SECONDS)
            self._failures[name] += 1
        if now >= self._due[name]:
            del self._due[name]
            self._started[name] = now
            try:
                process.launch() if isinstance(process, Server) else process.start()
            except Exception:
                log.exception("Could not restart a process", extra={"ended": name})
