"""Many tasks' requests on one stream of lanes."""

from __future__ import annotations

import asyncio
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rigline._errors import RiglineError
from rigline._stepping.lane_stream import LaneStream, unless_error
from rigline._stepping.lanes import Lanes


class Exchange:
    """Takes over an open stream, which ends when this object is closed or dropped.

    `on_steps(request, steps)` hears of every reset and step, even one whose task was cancelled.
    """

    def __init__(self, lanes: Lanes, on_steps: Callable[[Any, Any], None] | None = None) -> None:
        self.lanes = lanes
        self._on_steps = on_steps
        self._loop = asyncio.get_running_loop()
        self._pending: dict[int, tuple[Any, asyncio.Future[Any]]] = {}
        self._ending: RiglineError | None = None
        self._close_stream = weakref.finalize(self, lanes.close)
        arguments = (lanes.stream, self._loop, weakref.WeakMethod(self._deliver))
        threading.Thread(target=_relay, args=arguments, daemon=True).start()

    async def ask(self, request: Any) -> Any:
        if asyncio.get_running_loop() is not self._loop:
            raise RiglineError("unavailable", "This environment belongs to another event loop.")
        if self._ending is None:
            answer = self._loop.create_future()
            self._pending[self.lanes.send(request)] = request, answer
            if (response := await answer) is not None:
                return unless_error(response)
        assert self._ending is not None
        raise RiglineError(self._ending.code, self._ending.message)

    def close(self) -> None:
        self._deliver(RiglineError("cancelled", "This stream is closed."))

    def _deliver(self, response: Any) -> None:
        if self._ending is not None:
            return
        if isinstance(response, RiglineError):
            self._ending = response
            self._close_stream()
            for _, answer in self._pending.values():
                _settle(answer, None)
            self._pending.clear()
            return
        request, answer = self._pending.pop(response.id)
        self.lanes.note(response)
        if self._on_steps and response.HasField("steps"):
            self._on_steps(request, response.steps)
        _settle(answer, response)


def _settle(answer: asyncio.Future[Any], response: Any) -> None:
    if not answer.done():
        answer.set_result(response)


def _relay(stream: LaneStream, loop: asyncio.AbstractEventLoop, deliver: weakref.ref[Any]) -> None:
    def hand_over(response: Any) -> None:
        if method := deliver():
            method(response)

    # A loop that has closed takes no more.
    with suppress(RuntimeError):
        try:
            while True:
                loop.call_soon_threadsafe(hand_over, stream.receive())
        except RiglineError as ending:
            loop.call_soon_threadsafe(hand_over, ending)
