"""Runs the probe in a forked child, so that nothing that it does stays in the worker."""

import mmap
import os
import pickle
import select
import signal
import struct
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Any, NoReturn, TypeVar

from rigline._wire.messages import worker_pb
from rigline._worker.heartbeat import Heartbeat
from rigline._worker.memory import Growth
from rigline._worker.sharing.guard import guard

_T = TypeVar("_T")

#: In seconds: for one constructor, for one other call, and for all the other calls together.
_MAX_BUILD_SECONDS = 60
_MAX_CALL_SECONDS = 5
MAX_PLAY_SECONDS = 20
_MAX_GROWTH_MEGABYTES = 256
_POLL_SECONDS = 0.05
#: The current call's deadline, the steps that a lone copy has survived, and `drew_while_building`.
_PROGRESS = struct.Struct("dq?")

_TOO_SLOW = "it is too slow for a short test"


@dataclass(frozen=True)
class Stopped:
    """The child did not finish."""

    reason: str
    #: If a lone copy crashed or hung: the steps that it had played before.
    steps: int = 0
    drew_while_building: bool = False
    needs_entropy: bool = False


class Child:
    """The child's side: it says what it is doing, in memory that its parent reads."""

    def __init__(self, deadlines: worker_pb.Probe, progress: mmap.mmap, pipe: int) -> None:
        self._build_seconds = min(deadlines.start_seconds, _MAX_BUILD_SECONDS)
        self._call_seconds = min(deadlines.step_seconds, _MAX_CALL_SECONDS)
        self._progress = progress
        self._pipe = pipe
        self._method = ""
        self._began = monotonic()
        self._played_seconds = 0.0
        self._growth: Growth | None = None
        self.options_json = deadlines.options_json
        self.steps = 0
        self.drew_while_building = False
        self.wrote_while_building = False

    def calling(self, method: str) -> None:
        """Announces the next call into the environment. A constructor's `method` is "build"."""
        now = monotonic()
        if self._method != "build":
            self._played_seconds += now - self._began
        if self._played_seconds > MAX_PLAY_SECONDS:
            self.stop(_TOO_SLOW)
        # What constructors and the first resets load is no leak.
        if method == "build":
            self._growth = None
        elif self._method == "step":
            self._growth = self._growth or Growth()
            if self._growth.megabytes() > _MAX_GROWTH_MEGABYTES:
                self.stop("its memory grows too fast")
        self._method, self._began = method, now
        seconds = self._build_seconds if method == "build" else self._call_seconds
        # `pack_into` would first write zeros, which the parent could read as a deadline long past.
        self._progress[:] = _PROGRESS.pack(now + seconds, self.steps, self.drew_while_building)

    def on_write(self) -> None:
        self.wrote_while_building |= self._method == "build"

    def on_side_effect(self, what: str) -> NoReturn:
        # What it sets up outside, such as a port or a folder, may have a name drawn at random.
        self.stop(f"it {what}", needs_entropy=self._method in ("build", "reset"))

    def stop(self, reason: str, needs_entropy: bool = False) -> NoReturn:
        needs_entropy |= self.wrote_while_building
        self.finish(Stopped(reason, 0, self.drew_while_building, needs_entropy))

    def finish(self, result: Any) -> NoReturn:
        os.write(self._pipe, pickle.dumps(result))
        os._exit(0)


def run_in_child(
    work: Callable[[Child], _T], deadlines: worker_pb.Probe, heartbeat: Heartbeat
) -> _T | Stopped:
    """The work's result must be small enough for one write to a pipe."""
    reader, writer = os.pipe()
    with (
        os.fdopen(reader, "rb", buffering=0) as results,
        mmap.mmap(-1, _PROGRESS.size) as progress,
        tempfile.TemporaryDirectory(prefix="rigline-probe-", ignore_cleanup_errors=True) as folder,
    ):
        child = Child(deadlines, progress, writer)
        child.calling("build")
        if (pid := os.fork()) == 0:
            try:
                guard(folder, writer, child.on_write, child.on_side_effect)
                child.finish(work(child))
            finally:
                os._exit(1)
        os.close(writer)
        try:
            while not select.select([results], [], [], _POLL_SECONDS)[0]:
                deadline, *so_far = _PROGRESS.unpack_from(progress)
                if monotonic() > deadline:
                    return Stopped(_TOO_SLOW, *so_far)
                heartbeat.beat(building=True)
            if message := results.read(select.PIPE_BUF):
                result: _T | Stopped = pickle.loads(message)
                return result
            return Stopped("it ended the test's process", *_PROGRESS.unpack_from(progress)[1:])
        finally:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            heartbeat.beat(building=True)
