"""Child processes that cannot outlive their parent."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from typing import IO

BAD_INPUT = 2
"""The exit status for what the user must mend, and a restart cannot."""

# When the cores are full, the scorer goes first. The processes that feed it then find larger batches
# waiting, which cost them less, whereas a list costs the same in any batch. Learning can wait for both.
SCORING, BATCHING, LEARNING = 0, 11, 19

# The shell becomes the command, and leaves behind a watcher on a pipe that only the parent holds. However
# the parent ends, SIGKILL included, the pipe closes and the watcher kills the child's process group.
# A terminal may stop such a group when it writes, unless it ignores TTOU.
_TETHER = """trap '' TTOU
exec 3<&0; (read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-"""


class Child:
    """A running command. It has its own group, so Ctrl-C reaches the parent alone, which sets the order."""

    def __init__(
        self,
        command: Sequence[str],
        env: Mapping[str, str] | None = None,
        output: IO[bytes] | None = None,
        niceness: int = BATCHING,
    ) -> None:
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _TETHER, "firstview", *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=env,
            process_group=0,
        )
        self.pid = self._process.pid
        with contextlib.suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PGRP, self.pid, os.nice(0) + niceness)

    @property
    def status(self) -> int | None:
        """The exit status, or None while it runs."""
        return self._process.poll()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        assert self._process.stdin
        self._process.stdin.close()

    def terminate(self) -> None:
        self._process.terminate()

    def wait(self, seconds: float) -> None:
        """Give it that long to end, then kill it."""
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)
        finally:
            self.kill()


def interrupt_on_termination() -> None:
    """Make SIGTERM and a closed terminal unwind this process as Ctrl-C does."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Shells start background jobs with it ignored.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, lambda *_: os.kill(os.getpid(), signal.SIGINT))
