"""The forked process in which a worker tests an environment."""

import subprocess
import sys

BUSY_CHILD = """
from rigline._wire.messages import worker_pb
from rigline._worker.heartbeat import Heartbeat
from rigline._worker.sharing import child

def work(progress):
    for _ in range(200_000):
        progress.calling("reset")
    return "finished"

child._POLL_SECONDS = 0
deadlines = worker_pb.Probe(step_seconds=60, start_seconds=60)
print(child.run_in_child(work, deadlines, Heartbeat(print)))
"""


def test_a_deadline_that_is_read_while_it_is_written_does_not_stop_a_quick_child():
    printed = subprocess.check_output([sys.executable, "-c", BUSY_CHILD], text=True, timeout=120)
    assert printed.strip() == "finished"
