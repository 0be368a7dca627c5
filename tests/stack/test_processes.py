import signal
import subprocess
import sys

import psutil
import pytest
from support import alive, eventually

from firstview.processes import Child

PARENT = """
import time
from firstview.processes import Child
child = Child(["sh", "-c", "trap '' TERM; sleep 600 & echo started; wait"])
time.sleep(600)
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_parent_however_it_ends(ending):
    program = f"from firstview.processes import *; interrupt_on_termination()\n{PARENT}"
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        family = psutil.Process(parent.pid).children(recursive=True)
        assert len(family) >= 2
        parent.send_signal(ending)
    eventually(lambda: not alive(family))


def test_arguments_reach_the_command_as_they_are(tmp_path):
    text = "a b; $(echo c) '\" *"
    with (tmp_path / "output").open("wb") as output:
        child = Child(["printf", "%s", text], output=output)
    child.wait(60)
    assert (child.status, (tmp_path / "output").read_text()) == (0, text)


def test_a_child_that_will_not_end_is_killed():
    child = Child(["sleep", "600"])
    child.wait(0.01)
    assert child.status == -signal.SIGKILL


def test_a_child_runs_as_nicely_as_asked():
    child = Child(["sleep", "600"], niceness=3)
    niceness = psutil.Process(child.pid).nice()
    child.kill()
    assert niceness == min(19, psutil.Process().nice() + 3)
