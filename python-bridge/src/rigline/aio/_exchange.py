"""Lets many tasks share one stream of lanes."""

from __future__ import annotations

import asyncio
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from rigline._errors import RiglineError
from rigline._stepping.lane_stream import LaneStream, Pending, unless_error
from rigline._stepping.lanes import Lanes
from rigline._wire.messages import pb


class Exchange:
    """Takes over an open stream, which ends when this object is closed or dropped."""

    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes
        self._loop = asyncio.get_running_loop()
        self._ending: RiglineError | None = None
        self._close_stream = weakref.finalize(self, lanes.close)
        arguments = (lanes.stream, self._loop, weakref.WeakMethod(self._deliver))
        threading.Thread(target=_relay, args=arguments, daemon=True).start()

    async def ask(self, request: pb.LanesRequest, lanes: Sequence[int] = ()) -> pb.LanesResponse:
        """As `Lanes.ask`. The response is taken in even if the task has been cancelled."""
        if asyncio.get_running_loop() is not self._loop:
            raise RiglineError("unavailable", "This environment belongs to another event loop.")
        if self._ending is None:
            pending = Pending(request, lanes)
            pending.waiter = self._loop.create_future()
            self.lanes.send(pending)
            if (response := await pending.waiter) is not None:
                return unless_error(response)
        assert self._ending is not None
        raise RiglineError(self._ending.code, self._ending.message)

    def close(self) -> None:
        self._deliver(RiglineError("cancelled", "This stream is closed."))

    def _deliver(self, outcome: Pending | RiglineError) -> None:
        if self._ending is not None:
            return
        if isinstance(outcome, Pending):
            self.lanes.finish(outcome)
            _settle(outcome, outcome.response)
            return
        self._ending = outcome
        self._close_stream()
        for pending in self.lanes.stream.in_flight.values():
            _settle(pending, None)


def _settle(pending: Pending, response: pb.LanesResponse | None) -> None:
    if not pending.waiter.done():
        pending.waiter.set_result(response)


def _relay(stream: LaneStream, loop: asyncio.AbstractEventLoop, deliver: weakref.ref[Any]) -> None:
    def hand_over(outcome: Pending | RiglineError) -> None:
        if method := deliver():
            method(outcome)

    # A closed loop raises RuntimeError.
    with suppress(RuntimeError):
        try:
            while True:
                loop.call_soon_threadsafe(hand_over, stream.receive())
        except RiglineError as ending:
            loop.call_soon_threadsafe(hand_over, ending)
