"""A round of the rigger that runs while training goes on."""

from __future__ import annotations

import threading
import warnings
import weakref
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from rigline._errors import RiglineError
from rigline._report import Report, read_report
from rigline._rollouts import Actor, roll_out, warn_of_faults
from rigline._transport import Stream, Transport
from rigline._wire.messages import pb

END_EPOCH = "CurriculumService.EndEpoch"


@dataclass(frozen=True)
class Progress:
    """`phase` is "waiting" until the round has its turn. `steps` are environment steps so far."""

    phase: str = "waiting"
    steps: int = 0
    max_steps: int = 0


class Retries:
    """A round that raised may have stored its epoch all the same. The next one takes its key."""

    def __init__(self) -> None:
        self._keys: list[str] = []

    def forget(self) -> None:
        self._keys.clear()

    @contextmanager
    def keyed(self, start: Any) -> Iterator[None]:
        if start.key:
            yield
            return
        with suppress(IndexError):
            start.key = self._keys.pop()
        try:
            yield
        except BaseException:
            self._keys[:] = [start.key]
            raise


class _Call:
    """The stream's side of a round. It outlives the handle, so it holds no exception."""

    def __init__(self, name: str, retries: Retries) -> None:
        self.name = name
        self._retries = retries
        self.progress = Progress()
        self.placed = threading.Event()
        self.is_cancelling = False
        self.unheard: str | None = "the program ended first"
        self._stream: Stream | None = None

    def run(self, transport: Transport, request: Any, actors: list[Actor]) -> Report:
        with self._retries.keyed(request.start):
            result = roll_out(transport, END_EPOCH, request, actors, self._note, self._adopt)
        return read_report(result)

    def cancel(self) -> None:
        self.is_cancelling = True
        if self._stream is not None:
            try:
                self._stream.send(pb.EndEpochRequest(cancel=True))
            except RiglineError:
                # The connection is closed, which ends the round too.
                self._stream.close()

    def warn_if_unheard(self) -> None:
        if self.unheard is not None:
            problem = f'A round of "{self.name}" failed, and nobody asked for its result'
            warnings.warn(f"{problem}: {self.unheard}", RuntimeWarning, stacklevel=1)

    def _note(self, progress: Any) -> None:
        self.progress = Progress(progress.phase, progress.steps, progress.max_steps)
        self.placed.set()

    def _adopt(self, stream: Stream) -> None:
        self._stream = stream
        if self.is_cancelling:
            self.cancel()


class Round(Future[Report]):
    """A `concurrent.futures.Future` of a report. Get one from `end_epoch(wait=False)`."""

    def __init__(
        self, transport: Transport, request: Any, actors: list[Actor], retries: Retries
    ) -> None:
        super().__init__()
        self._call = _Call(request.start.curriculum, retries)
        self._ended = threading.Event()
        weakref.finalize(self, self._call.warn_if_unheard)
        request.start.acknowledge = True
        arguments = ([self], transport, request, actors)
        self._thread = threading.Thread(target=_work, args=arguments, daemon=True)
        try:
            self._thread.start()
            # Whatever the caller does next then comes after this round in the server.
            self._call.placed.wait()
        except BaseException:
            self._call.unheard = None
            self._call.cancel()
            raise

    @property
    def progress(self) -> Progress:
        return self._call.progress

    def running(self) -> bool:
        return not self.done() and self.progress.phase != "waiting"

    def cancel(self) -> bool:
        """Stops the round, even a running one. True means that the old epoch stays in force.

        It waits for the server's answer, and for a Python policy's current call.
        """
        if not self.done():
            self._call.cancel()
            if threading.current_thread() is not self._thread:
                self._ended.wait()
        return self.cancelled()

    def result(self, timeout: float | None = None) -> Report:
        self.exception(timeout)
        report = super().result()
        warn_of_faults([report.diagnosis.baseline, report.held_out])
        return report

    def exception(self, timeout: float | None = None) -> BaseException | None:
        error = super().exception(timeout)
        self._call.unheard = None
        return error

    def __repr__(self) -> str:
        state = "cancelled" if self.cancelled() else "done" if self.done() else self.progress.phase
        return f"<rigline.Round of {self._call.name}: {state}>"

    def _settle(self, outcome: Report | BaseException) -> None:
        call = self._call
        call.unheard = None
        try:
            if isinstance(outcome, Report):
                self.set_result(outcome)
            elif call.is_cancelling and getattr(outcome, "code", None) == "cancelled":
                super().cancel()
                self.set_running_or_notify_cancel()
            else:
                call.unheard = f"{type(outcome).__name__}: {outcome}"
                self.set_exception(outcome)
        finally:
            call.placed.set()
            self._ended.set()


def _work(held: list[Round], transport: Transport, request: Any, actors: list[Actor]) -> None:
    """A traceback keeps this thread's frames. If they kept the handle, its warning would wait."""
    try:
        report = held[0]._call.run(transport, request, actors)
    except BaseException as error:
        held.pop()._settle(error)
    else:
        held.pop()._settle(report)
