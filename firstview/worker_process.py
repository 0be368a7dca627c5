"""One worker as a child process."""

import os
import sys
from dataclasses import fields
from tempfile import NamedTemporaryFile
from typing import Self

import msgspec

from firstview.processes import BATCHING, LEARNING, SCORING, Child
from schemas.settings import SECRETS, VARIABLE_PREFIX, Settings, variable

STOP_SECONDS = 15


class Worker:
    """`firstview worker NAME` with exactly these settings, whatever the variables and the folder hold."""

    child: Child

    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        values = {field.name: getattr(settings, field.name) for field in fields(settings)}
        # Secrets go in variables, to stay off the disk. The rest can be too long for a variable.
        self._env = {name: text for name, text in os.environ.items() if not name.startswith(VARIABLE_PREFIX)}
        self._env |= {variable(name): text for name in SECRETS if (text := values.pop(name))}
        self._config = msgspec.json.encode(values)

    @property
    def pid(self) -> int:
        return self.child.pid

    def start(self) -> None:
        self._file = NamedTemporaryFile(prefix="firstview-", suffix=".json", buffering=0)  # noqa: SIM115
        self._file.write(self._config)
        # -P keeps the current folder, and any schemas/ or workers/ in it, off the import path.
        firstview = [sys.executable, "-P", "-m", "firstview"]
        command = [*firstview, "worker", self.name, "--config", self._file.name]
        niceness = {"scorer": SCORING, "trainer": LEARNING}.get(self.name, BATCHING)
        self.child = Child(command, self._env, niceness=niceness)

    def stop(self) -> None:
        self.child.terminate()
        self.wait()

    def wait(self) -> None:
        """Give a worker that was told to end the time to do so."""
        self.child.wait(STOP_SECONDS)
        self._file.close()

    def kill(self) -> None:
        self.child.kill()
        self._file.close()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
