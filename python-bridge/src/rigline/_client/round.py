"""A round of the rigger that runs while training goes on."""

from __future__ import annotations

import threading
import uuid
import warnings
import weakref
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from rigline._client.report import Report, read_report
from rigline._client.rollouts import Actor, roll_out, warn_of_faults
from rigline._connection.stream import Stream
from rigline._connection.transport import Transport
from rigline._errors import RiglineError
from rigline._fingerprint.policy import policy_fingerprint
from rigline._wire.messages import pb


@dataclass(frozen=True)
class Progress:
    """How far a round has come.

    Attributes:
        phase: "waiting" until the round has its turn, and then the name of its phase.
        steps, max_steps: Its environment steps so far, and its budget.
    """

    phase: str = "waiting"
    steps: int = 0
    max_steps: int = 0


class Retries:
    """Tells the server which calls are the same round, so that it starts only one epoch for them.

    A round that raised may have stored its epoch all the same. So the next call repeats its key,
    unless a policy has changed since.
    """

    _failed: _FailedRound | None = None

    def forget(self) -> None:
        self._failed = None

    @contextmanager
    def keyed(self, start: pb.EndEpochStart, actors: list[Actor]) -> Iterator[None]:
        own_key = start.key
        # In one step, since rounds in the background may get here together.
        earlier: _FailedRound | None = vars(self).pop("_failed", None)
        # A policy's weights may be large, so they are read only when there is a key to match.
        current = _fingerprints(actors) if own_key or earlier else [None] * len(actors)
        if earlier and (earlier.own_key, earlier.at_failure) == (own_key, current):
            start.key = earlier.key
            current = [now and first for now, first in zip(current, earlier.sent, strict=True)]
        sent = [each or uuid.uuid4().hex for each in current]
        for ref, fingerprint in zip((start.policy, start.baseline), sent, strict=False):
            ref.fingerprint = fingerprint
        try:
            yield
        except BaseException:
            self._failed = _FailedRound(own_key, start.key, sent, _fingerprints(actors))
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
    return [_fingerprint(each) for each in actors]


def _fingerprint(actor: Actor) -> str | None:
    if actor.ref.HasField("episodes"):
        return policy_fingerprint(actor.policy.play)
    return policy_fingerprint(actor.policy) if actor.ref.callback else None


class _Call:
    """The stream's side of a round. It outlives the handle, so it holds no exception."""

    def __init__(self, name: str, retries: Retries) -> None:
        self.name = name
        self._retries = retries
        self.progress = Progress()
        self.queued = threading.Event()
        self.is_cancelling = False
        self.ignored_error: str | None = "the program ended first"
        self._stream: Stream[pb.EndEpochRequest, pb.EndEpochResponse] | None = None

    def run(self, transport: Transport, request: pb.EndEpochRequest, actors: list[Actor]) -> Report:
        with self._retries.keyed(request.start, actors):
            result = roll_out(
                transport, request, pb.EndEpochResponse, actors, self._on_progress, self._on_start
            )
        return read_report(result.report)

    def cancel(self) -> None:
        self.is_cancelling = True
        if self._stream is not None:
            try:
                self._stream.send(pb.EndEpochRequest(cancel=True))
            except RiglineError:
                # The connection is closed, which ends the round too.
                self._stream.close()

    def warn_if_ignored(self) -> None:
        if self.ignored_error is not None:
            problem = f'A round of "{self.name}" failed, and nobody asked for its result'
            warnings.warn(f"{problem}: {self.ignored_error}", RuntimeWarning, stacklevel=1)

    def _on_progress(self, progress: pb.Progress) -> None:
        self.progress = Progress(progress.phase, progress.steps, progress.max_steps)
        self.queued.set()

    def _on_start(self, stream: Stream[pb.EndEpochRequest, pb.EndEpochResponse]) -> None:
        self._stream = stream
        if self.is_cancelling:
            self.cancel()


class Round(Future[Report]):
    """A `concurrent.futures.Future` of a report. Get one from `end_epoch(wait=False)`.

    Closing the client or ending the program cancels the round. An error that nobody collects
    becomes a `RuntimeWarning` when the round is dropped or the program ends.
    """

    def __init__(
        self,
        transport: Transport,
        request: pb.EndEpochRequest,
        actors: list[Actor],
        retries: Retries,
    ) -> None:
        super().__init__()
        self._call = _Call(request.start.curriculum, retries)
        self._ended = threading.Event()
        weakref.finalize(self, self._call.warn_if_ignored)
        request.start.acknowledge = True
        arguments = ([self], transport, request, actors)
        self._thread = threading.Thread(target=_work, args=arguments, daemon=True)
        try:
            self._thread.start()
            # Whatever the caller does next then comes after this round in the server.
            self._call.queued.wait()
        except BaseException:
            self._call.ignored_error = None
            self._call.cancel()
            raise

    @property
    def progress(self) -> Progress:
        """The round's phase and steps so far."""
        return self._call.progress

    def running(self) -> bool:
        """Tells whether the server is working on the round.

        Returns:
            True if the round has had its turn and has not ended.

        Example:
            >>> future = curriculum.end_epoch("random", max_steps=1000, wait=False)
            >>> report = future.result()
            >>> future.running()
            False
        """
        return not self.done() and self.progress.phase != "waiting"

    def cancel(self) -> bool:
        """Stops the round, even a running one. It waits for a Python policy's current call.

        Returns:
            True if the old epoch stays in force, and False if the round had already ended.

        Example:
            >>> stopped = curriculum.end_epoch("random", max_steps=1000, wait=False).cancel()
        """
        if not self.done():
            self._call.cancel()
            if threading.current_thread() is not self._thread:
                self._ended.wait()
        return self.cancelled()

    def result(self, timeout: float | None = None) -> Report:
        """Waits for the round. Ctrl-C stops only the waiting.

        Args:
            timeout: The most seconds to wait. By default there is no limit.

        Returns:
            The report.

        Raises:
            RiglineError: As for `end_epoch`.
            concurrent.futures.TimeoutError: The round is still running.

        Example:
            >>> report = curriculum.end_epoch("random", max_steps=1000, wait=False).result()
        """
        self.exception(timeout)
        report = super().result()
        warn_of_faults([report.diagnosis.baseline, report.held_out])
        return report

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Waits for the round, and gives its error without raising it.

        Args:
            timeout: As for `result`.

        Returns:
            The error, or None.

        Raises:
            concurrent.futures.TimeoutError: The round is still running.

        Example:
            >>> curriculum.end_epoch("random", max_steps=1000, wait=False).exception() is None
            True
        """
        error = super().exception(timeout)
        self._call.ignored_error = None
        return error

    def __repr__(self) -> str:
        state = "cancelled" if self.cancelled() else "done" if self.done() else self.progress.phase
        return f"<rigline.Round of {self._call.name}: {state}>"

    def _settle(self, outcome: Report | BaseException) -> None:
        call = self._call
        call.ignored_error = None
        try:
            if isinstance(outcome, Report):
                self.set_result(outcome)
            elif call.is_cancelling and getattr(outcome, "code", None) == "cancelled":
                super().cancel()
                self.set_running_or_notify_cancel()
            else:
                call.ignored_error = f"{type(outcome).__name__}: {outcome}"
                self.set_exception(outcome)
        finally:
            call.queued.set()
            self._ended.set()


def _work(
    held: list[Round], transport: Transport, request: pb.EndEpochRequest, actors: list[Actor]
) -> None:
    """Takes the Round out of `held`: a traceback's frames would keep it, and delay its warning."""
    try:
        report = held[0]._call.run(transport, request, actors)
    except BaseException as error:
        held.pop()._settle(error)
    else:
        held.pop()._settle(report)
