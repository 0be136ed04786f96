"""One thing to time, in a process of its own, so that its memory and its threads are its alone."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

# Does one call's work, and says how many steps that was.
Call = Callable[[], int]
# Given the stack that will close whatever it opens. It must be picklable.
Setup = Callable[[ExitStack], Call]

_SECONDS_TO_ANSWER = 600
_IDLE_SECONDS = 0.05
_MAX_IDLE_CHECKS = 20


@dataclass(frozen=True)
class Contender:
    """Contenders of one `name` are its `settings`, of which the fastest counts."""

    name: str
    setup: Setup
    settings: str = ""
    # Untimed seconds before each round, in which work that piled up while it waited drains.
    settle: float = 0.1


class Timing(NamedTuple):
    steps: int
    seconds: float
    p50_ms: float
    p99_ms: float

    @property
    def steps_a_second(self) -> float:
        return self.steps / self.seconds


@dataclass
class Measured:
    name: str
    settings: str
    missing: str | None = None
    steps_a_second: list[float] = field(default_factory=list)
    # The speed beside a busy process, as a share of the speed just before without one.
    share_kept: list[float] = field(default_factory=list)
    # Of all its processes together, so a wait that spins counts.
    cpu_us_a_step: list[float] = field(default_factory=list)
    p50_ms: list[float] = field(default_factory=list)
    p99_ms: list[float] = field(default_factory=list)
    peak_mb: float = 0


def tree_mb(process: Any) -> float:
    """The memory of a process and its descendants. On Linux, shared pages count once."""
    total = 0
    for each in [process, *process.children(recursive=True)]:
        with suppress(psutil.Error):
            memory = each.memory_full_info()
            total += getattr(memory, "pss", memory.rss)
    return total / 2**20


def tree_cpu_seconds(process: Any) -> float:
    """The CPU time of a process and its descendants, including those that have ended."""
    total = 0.0
    for each in [process, *process.children(recursive=True)]:
        with suppress(psutil.Error):
            times = each.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


@contextmanager
def _busy_process() -> Iterator[None]:
    spin = "import os\nparent = os.getppid()\nprint(flush=True)\nwhile os.getppid() == parent: pass"
    with subprocess.Popen([sys.executable, "-c", spin], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            process.stdout.readline()
            yield
        finally:
            process.kill()


class Running:
    def __init__(self, contender: Contender) -> None:
        self.measured = Measured(contender.name, contender.settings)
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        # Environments and peers print banners and warnings, which matter only after a failure.
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self._process = context.Process(target=_serve, args=(contender, theirs, self._log.name))
        self._process.start()
        theirs.close()
        self.measured.missing = self._answer()

    def turn(self, seconds: float) -> tuple[Timing, float]:
        """The timing and its CPU seconds, once the contender has left the cores to the next."""
        self._pipe.send(seconds)
        answer: tuple[Timing, float] = self._answer()
        process = psutil.Process(self._process.pid)
        # PufferLib's workers, for one, go on spinning for half a second.
        for _ in range(_MAX_IDLE_CHECKS):
            before = tree_cpu_seconds(process)
            time.sleep(_IDLE_SECONDS)
            if tree_cpu_seconds(process) - before < _IDLE_SECONDS / 2:
                break
        return answer

    def round(self, seconds: float, beside_busy: bool) -> None:
        measured, (timing, cpu_seconds) = self.measured, self.turn(seconds)
        measured.peak_mb = max(measured.peak_mb, tree_mb(psutil.Process(self._process.pid)))
        measured.steps_a_second.append(timing.steps_a_second)
        measured.cpu_us_a_step.append(1e6 * cpu_seconds / timing.steps)
        measured.p50_ms.append(timing.p50_ms)
        measured.p99_ms.append(timing.p99_ms)
        if beside_busy:
            with _busy_process():
                hindered, _ = self.turn(seconds)
            measured.share_kept.append(hindered.steps_a_second / timing.steps_a_second)

    def close(self) -> None:
        with suppress(OSError):
            self._pipe.send(None)
        self._process.join(30)
        self._process.kill()
        self._log.close()

    def _answer(self) -> Any:
        with suppress(EOFError):
            if self._pipe.poll(_SECONDS_TO_ANSWER):
                return self._pipe.recv()
        self._process.kill()
        name, output = self.measured.name, self._log.read().decode(errors="replace")[-4000:]
        raise SystemExit(f"{name} {self.measured.settings} failed or hung. It printed:\n{output}")


def _serve(contender: Contender, pipe: Connection, log: str) -> None:
    with Path(log).open("ab") as output:
        os.dup2(output.fileno(), sys.stdout.fileno())
        os.dup2(output.fileno(), sys.stderr.fileno())
    with ExitStack() as stack:
        try:
            call = contender.setup(stack)
        except ImportError as error:
            pipe.send(str(error))
            return
        pipe.send(None)
        while (seconds := pipe.recv()) is not None:
            if contender.settle:
                timed(call, contender.settle)
            before = tree_cpu_seconds(psutil.Process())
            timing = timed(call, seconds)
            pipe.send((timing, tree_cpu_seconds(psutil.Process()) - before))


def timed(call: Call, seconds: float) -> Timing:
    steps, stamps = 0, [time.perf_counter()]
    while stamps[-1] - stamps[0] < seconds:
        steps += call()
        stamps.append(time.perf_counter())
    p50, p99 = np.quantile(1000 * np.diff(stamps), [0.5, 0.99]).tolist()
    return Timing(steps, stamps[-1] - stamps[0], p50, p99)
