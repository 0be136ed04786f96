"""Runs an `EpisodePolicy`'s `play` for each episode that the server starts."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress

from rigline._client.episodes import Episode, EpisodePolicy
from rigline._errors import RiglineError
from rigline._stepping.steps import StepDecoder
from rigline._wire.batches import Layout
from rigline._wire.messages import pb
from rigline._wire.space_codec import decode_space

_loops: dict[int, asyncio.AbstractEventLoop] = {}


def background_loop() -> asyncio.AbstractEventLoop:
    """One loop for each process, since an agent's HTTP client works only on its first loop."""
    if (pid := os.getpid()) not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(pid, loop) is loop:
            threading.Thread(target=_run_forever, args=(loop,), daemon=True).start()
        else:
            loop.close()
    return _loops[pid]


def _run_forever(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # A task that raises one of these stops the loop, though its future has the exception too.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


class EpisodeRunner:
    """The episodes of one policy on one stream. Only the stream's reader calls its methods."""

    def __init__(
        self,
        policy: EpisodePolicy,
        send: Callable[[pb.PolicyAnswer], None],
        event_loop: Callable[[], asyncio.AbstractEventLoop],
        unpickle: bool,
    ) -> None:
        self._play, self._send = policy.play, send
        self._event_loop, self._unpickle = event_loop, unpickle
        #: Each episode with the outcome of its `play`. Cancelling that cancels an async one.
        self._open: dict[int, tuple[Episode, Future[object]]] = {}
        self._last_id = 0
        self._first: Future[object] | None = None
        self._has_finished_one = False

    def hear(self, query: pb.EpisodeQuery) -> None:
        if query.id > self._last_id:
            self._start(query)
        elif query.dropped:
            self._drop(query.id)
        elif query.id in self._open:
            self._open[query.id][0]._hear(query)

    def raise_if_always_failed(self) -> None:
        """Raises the first episode's exception, unless some `play` has finished without one."""
        if self._first and self._first.done() and not self._has_finished_one:
            self._first.result()

    def close(self) -> None:
        for number in list(self._open):
            self._drop(number)

    def _start(self, query: pb.EpisodeQuery) -> None:
        if query.HasField("description"):
            observations = decode_space(query.description.observation_space)
            self._decoder = StepDecoder(observations, same_step=False, unpickle=self._unpickle)
            self._actions = Layout(decode_space(query.description.action_space))
        self._last_id = query.id
        episode = Episode(query, self._decoder, self._actions, self._answer)
        outcome: Future[object] = Future()
        self._first = self._first or outcome
        self._open[query.id] = episode, outcome
        outcome.add_done_callback(lambda _: self._finish(episode, outcome))
        if inspect.iscoroutinefunction(self._play):
            self._call(episode, outcome)
        else:
            # Not a pool's thread, which would keep the program from ending while an agent hangs.
            run = contextvars.copy_context().run
            threading.Thread(target=run, args=(self._call, episode, outcome), daemon=True).start()

    def _call(self, episode: Episode, outcome: Future[object]) -> None:
        try:
            result = self._play(episode)
        except BaseException as error:
            return _settle(outcome, error)
        if not inspect.isawaitable(result):
            return _settle(outcome, None)
        # Only now is it known that a plain function, such as a lambda, stands for an async one.
        episode._is_async = True
        task = asyncio.run_coroutine_threadsafe(_await(result), self._event_loop())
        task.add_done_callback(
            lambda _: _settle(outcome, CancelledError() if task.cancelled() else task.exception())
        )
        outcome.add_done_callback(lambda _: task.cancel())

    def _finish(self, episode: Episode, outcome: Future[object]) -> None:
        if outcome.cancelled():
            return
        self._has_finished_one |= outcome.exception() is None
        episode._finish(outcome.exception())

    def _answer(self, answer: pb.PolicyAnswer) -> None:
        if not answer.HasField("actions"):
            self._open.pop(answer.episode, None)
        # The reader hears of a closed client too, and ends the call.
        with suppress(RiglineError):
            self._send(answer)

    def _drop(self, number: int) -> None:
        if dropped := self._open.pop(number, None):
            episode, outcome = dropped
            outcome.cancel()
            episode._drop()


async def _await(work: Awaitable[object]) -> None:
    await work


def _settle(outcome: Future[object], error: BaseException | None) -> None:
    """Does nothing for an episode that was dropped."""
    if outcome.set_running_or_notify_cancel():
        if error is None:
            outcome.set_result(None)
        else:
            outcome.set_exception(error)
