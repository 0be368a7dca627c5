"""`firstview demo` as a process, and calls to its gateway."""

import json
import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import psutil
from support import FIRSTVIEW, alive, eventually


@dataclass
class Demo:
    process: subprocess.Popen
    output: Path
    storefront: str
    gateway: str
    key: str

    def call(self, path, body=None, bearer=None):
        """The answer as JSON, or None for 404 and while the gateway is away."""
        data = None if body is None else json.dumps(body).encode()
        request = Request(self.gateway + path, data, {"Authorization": f"Bearer {bearer or self.key}"})
        try:
            with urlopen(request, timeout=60) as response:
                return json.load(response)
        except HTTPError as error:
            with error:
                assert error.code in (404, 503), error.read()
        except OSError:
            pass
        return None

    def steps(self, session_id):
        """What the pipeline holds of a session that has had a list, oldest first."""
        view = eventually(lambda: self.call(f"/v1/sessions/{session_id}/explanation"))
        return [(step["type"], step["value"]) for step in view["steps"]]

    def wait_for(self, session_id, step):
        return eventually(lambda: step in (steps := self.steps(session_id)) and steps)

    def worker(self, name):
        children = psutil.Process(self.process.pid).children(recursive=True)
        return next(child for child in children if name in child.cmdline())


@contextmanager
def running_demo(folder, variables):
    """Ends with Ctrl-C as a terminal sends it, and checks that no process is left."""
    output = folder / "output"
    with output.open("w") as file:
        process = subprocess.Popen(
            [*FIRSTVIEW, "demo", "--visitors", "4"],
            env=os.environ | variables,
            cwd=folder,
            stdout=file,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def addresses():
        assert process.poll() is None, output.read_text()
        return re.search(r"Storefront +(\S+)\s+Console +(\S+)/console#key=(\w+)\s", output.read_text())

    try:
        yield Demo(process, output, *eventually(addresses, timeout=900).groups())
        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(120) == 0, output.read_text()
        assert children
        eventually(lambda: not alive(children))
    finally:
        process.kill()
        process.wait()


def now_ms():
    return time.time_ns() // 1_000_000
