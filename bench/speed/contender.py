"""One thing to time, in a process of its own, so that its memory and its threads are its alone."""

import multiprocessing
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import psutil

# Does one call's work, and says how many steps that was.
Call = Callable[[], int]
# Given the stack that will close whatever it opens. It must be picklable.
Setup = Callable[[ExitStack], Call]

_SECONDS_TO_ANSWER = 600


@dataclass(frozen=True)
class Contender:
    """Contenders of one `name` are its `settings`, of which the fastest counts."""

    name: str
    setup: Setup
    settings: str = ""
    # Untimed seconds before each round, in which work that piled up while it waited drains.
    settle: float = 0.1


@dataclass
class Measured:
    name: str
    settings: str
    missing: str | None = None
    steps_a_second: list[float] = field(default_factory=list)
    calls_a_second: list[float] = field(default_factory=list)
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


class Running:
    def __init__(self, contender: Contender) -> None:
        self.measured = Measured(contender.name, contender.settings)
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(contender, theirs))
        self._process.start()
        theirs.close()
        self.measured.missing = self._answer()

    def round(self, seconds: float, *, keep: bool = True) -> None:
        measured = self.measured
        if measured.missing:
            return
        self._pipe.send(seconds)
        steps, calls, p50, p99 = self._answer()
        measured.peak_mb = max(measured.peak_mb, tree_mb(psutil.Process(self._process.pid)))
        if keep:
            measured.steps_a_second.append(steps)
            measured.calls_a_second.append(calls)
            measured.p50_ms.append(p50)
            measured.p99_ms.append(p99)

    def close(self) -> None:
        with suppress(OSError):
            self._pipe.send(None)
        self._process.join(30)
        self._process.kill()

    def _answer(self) -> Any:
        with suppress(EOFError):
            if self._pipe.poll(_SECONDS_TO_ANSWER):
                return self._pipe.recv()
        self._process.kill()
        raise SystemExit(f"{self.measured.name} {self.measured.settings} failed or hung.")


def _serve(contender: Contender, pipe: Connection) -> None:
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
            pipe.send(timed(call, seconds))


def timed(call: Call, seconds: float) -> tuple[float, float, float, float]:
    """Steps and calls a second, and a call's p50 and p99 in ms."""
    steps, stamps = 0, [time.perf_counter()]
    while stamps[-1] - stamps[0] < seconds:
        steps += call()
        stamps.append(time.perf_counter())
    elapsed, latencies = stamps[-1] - stamps[0], np.diff(stamps)
    p50, p99 = np.quantile(1000 * latencies, [0.5, 0.99]).tolist()
    return steps / elapsed, len(latencies) / elapsed, p50, p99
