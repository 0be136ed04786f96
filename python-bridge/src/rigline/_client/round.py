"""A round of the rigger that runs while training goes on."""

from __future__ import annotations

import threading
import uuid
import warnings
import weakref
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from rigline._client.report import Report, read_report
from rigline._client.rollouts import Actor, roll_out, warn_of_faults
from rigline._connection.transport import Stream, Transport
from rigline._errors import RiglineError
from rigline._fingerprint.policy import policy_fingerprint
from rigline._wire.messages import pb

END_EPOCH = "CurriculumService.EndEpoch"


@dataclass(frozen=True)
class Progress:
    """`phase` is "waiting" until the round has its turn. `steps` are environment steps so far."""

    phase: str = "waiting"
    steps: int = 0
    max_steps: int = 0


class Retries:
    """Tells the server which calls are the same round, so that it starts only one epoch for them.

    A round that raised may have stored its epoch all the same. So the next call repeats its key,
    unless a policy has changed since.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._failed: list[_FailedRound] = []

    def forget(self) -> None:
        self._failed.clear()

    @contextmanager
    def keyed(self, start: Any, actors: list[Actor]) -> Iterator[None]:
        own_key = start.key
        earlier = None
        with suppress(IndexError):
            earlier = self._failed.pop()
        # A policy's weights may be large, so they are read only when there is a key to match.
        current = _fingerprints(actors) if own_key or earlier else [None] * len(actors)
        if earlier and (earlier.own_key, earlier.at_failure) == (own_key, current):
            start.key = earlier.key
            current = [now and first for now, first in zip(current, earlier.sent, strict=True)]
        sent = [each or uuid.uuid4().hex for each in current]
        try:
            if self._transport.persist(self._transport.peer).knows("PolicyRef", "fingerprint"):
                for ref, fingerprint in zip((start.policy, start.baseline), sent, strict=False):
                    ref.fingerprint = fingerprint
            yield
        except BaseException:
            self._failed[:] = [_FailedRound(own_key, start.key, sent, _fingerprints(actors))]
            raise


class _FailedRound(NamedTuple):
    #: The key that the user gave, if any, and the one that was sent.
    own_key: str
    key: str
    #: The policies' fingerprints as they were sent, and after acting, which may change them.
    sent: list[str]
    at_failure: list[str | None]


def _fingerprints(actors: list[Actor]) -> list[str | None]:
    """None where this process cannot see the weights. The server knows most such policies."""
    return [policy_fingerprint(each._policy) if each.ref.callback else None for each in actors]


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
        with self._retries.keyed(request.start, actors):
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
