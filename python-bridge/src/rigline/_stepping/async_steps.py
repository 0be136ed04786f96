"""Steps that were sent, and whose results have not been taken yet."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from itertools import takewhile
from queue import Empty
from typing import Any

from rigline._arguments import invalid
from rigline._errors import RiglineError
from rigline._stepping.lane_stream import unless_error
from rigline._stepping.lanes import Lanes
from rigline._wire.messages import pb


class UnderWay:
    """Ctrl-C may cost a result, as it does in `step`, but never leaves a lane busy for good."""

    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._named: dict[int, list[int]] = {}
        self.busy: set[int] = set()
        # After an interruption: the id of a request that is answered after all earlier ones.
        self._marker = -1

    def require_free(self, lanes: Sequence[int]) -> None:
        """No lanes means all of them."""
        if self.busy and (taken := self.busy.intersection(lanes or self.busy)):
            raise invalid(f"Lane {min(taken)} has a step from send() under way. Call recv() first.")

    def send(self, actions: Any, lanes: list[int], apart: bool) -> None:
        self.require_free(lanes)
        whole = self._lanes.step_request(actions, batched=True, rows=len(lanes))
        parts = [[lane] for lane in lanes] if apart else [lanes]
        requests = _split(whole, len(lanes)) if apart else [whole]
        try:
            for part, request in zip(parts, requests, strict=True):
                request.step.lanes.extend(part)
                sent = self._lanes.send(request)
                self._lanes.kept[sent], self._named[sent] = None, part
                self.busy.update(part)
        except BaseException:
            self._tidy()
            raise

    def take(
        self, at_least: int, timeout: float | None, remember: Callable[[Any, list[int]], None]
    ) -> list[tuple[list[int], Any]]:
        """The lanes and steps of each finished request. One that raises leaves the others.

        `remember` is given the observations and lanes of each, even of one whose fault raises.
        """
        if not self.busy:
            raise invalid("There is nothing to receive. Call send() first.")
        try:
            self._wait(min(at_least, len(self.busy)), timeout)
            arrived = [response for response in self._lanes.kept.values() if response is not None]
            for response in arrived:
                try:
                    steps = unless_error(response).steps
                    remember(steps.observations, self._named[response.id])
                    self._lanes.report_faults(steps, stacklevel=4)
                except RiglineError:
                    self._forget(response.id)
                    raise
            return [(self._forget(response.id), response.steps) for response in arrived]
        except BaseException:
            self._tidy()
            raise

    def _wait(self, wanted: int, timeout: float | None) -> None:
        deadline = None if timeout is None else time.monotonic() + timeout
        self._read(wanted, deadline)
        if self._lanes.kept.get(self._marker) is not None:
            self._free_lost_lanes()
            self._read(wanted, deadline)

    def _read(self, wanted: int, deadline: float | None) -> None:
        """Stops early once the marker is back."""
        lanes, kept = self._lanes, self._lanes.kept
        have = sum(len(self._named[sent]) for sent in kept if kept[sent] is not None)
        try:
            if lanes.was_interrupted and have < len(self.busy):
                # An empty request names every lane, and its only effect is an error.
                if self._marker in kept:
                    self._forget(self._marker)
                self._marker = lanes.send(pb.LanesRequest())
                kept[self._marker], self._named[self._marker] = None, []
                lanes.was_interrupted = False
            while have < len(self.busy) and kept.get(self._marker) is None:
                left = None if deadline is None else max(0.0, deadline - time.monotonic())
                response = lanes.receive(0.0 if have >= wanted else left)
                have += len(self._named.get(response.id, ()))
        except Empty:
            pass
        except RiglineError:
            # The stream has ended, and the unanswered steps with it.
            for sent in [sent for sent in kept if kept[sent] is None]:
                self._forget(sent)
            raise

    def _free_lost_lanes(self) -> None:
        kept = self._lanes.kept
        earlier = takewhile(self._marker.__ne__, kept)
        missing = [sent for sent in earlier if kept[sent] is None]
        lost = sorted(lane for sent in missing for lane in self._forget(sent))
        self._forget(self._marker)
        if lost:
            problem = f"An interruption lost the step results of lanes {lost!s:.200}"
            raise RiglineError("cancelled", f"{problem}. They are free again: reset them.")

    def _tidy(self) -> None:
        """Makes the three records agree, if an interruption came between their changes."""
        kept, named = self._lanes.kept, self._named
        for sent in kept.keys() ^ named.keys():
            kept.pop(sent, None)
            named.pop(sent, None)
        self.busy = {lane for lanes in named.values() for lane in lanes}

    def _forget(self, sent: int) -> list[int]:
        del self._lanes.kept[sent]
        lanes = self._named.pop(sent)
        self.busy.difference_update(lanes)
        return lanes


def _split(whole: Any, rows: int) -> list[Any]:
    """A request for each row."""
    requests = [pb.LanesRequest(step=pb.Step(actions=pb.Batch())) for _ in range(rows)]
    for column in whole.step.actions.columns:
        data, texts = column.data, column.texts[:]
        width = len(data) // rows
        column.ClearField("texts")
        for row, request in enumerate(requests):
            column.data = data[row * width : (row + 1) * width]
            own = request.step.actions.columns.add()
            own.CopyFrom(column)
            own.texts.extend(texts[row : row + 1])
    return requests
