"""Runs a call of the blocking client on a thread, for a task that may be cancelled."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextvars
import inspect
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from rigline._client.rollouts import Caller, caller

T = TypeVar("T")


class _WaitingTask(Caller):
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Lock()
        self._cancelled = False
        self._stop_work: list[Callable[[], object]] = []
        self._running: concurrent.futures.Future[Any] | None = None

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        async def on_the_loop() -> Any:
            result = function(*arguments)
            return await result if inspect.isawaitable(result) else result

        with self._lock:
            if self._cancelled:
                raise concurrent.futures.CancelledError
            running = self._running = asyncio.run_coroutine_threadsafe(on_the_loop(), self._loop)
        return running.result()

    def event_loop(self) -> asyncio.AbstractEventLoop:
        return self._loop

    def on_cancel(self, stop: Callable[[], None]) -> None:
        with self._lock:
            self._stop_work.append(stop)
            if self._cancelled:
                stop()

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            for stop in self._stop_work:
                stop()
            if self._running is not None:
                self._running.cancel()


async def on_a_thread(call: Callable[[], T]) -> T:
    """A thread of its own, because a round of the rigger would hold a pool's for minutes."""
    task = _WaitingTask()
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
    # A running future cannot be cancelled, so a late result still has somewhere to go.
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        caller.set(task)
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    try:
        return await asyncio.wrap_future(outcome)
    except asyncio.CancelledError:
        task.cancel()
        outcome.add_done_callback(_close_unwanted)
        raise


def _close_unwanted(outcome: concurrent.futures.Future[Any]) -> None:
    """Nobody will get this client or environment."""
    with suppress(Exception):
        outcome.result().close()
