"""`VectorEnv.send` and `recv`: steps that start in one call and are collected in another.

Ctrl-C may cost a result, as it may in `step`, but never leaves a lane busy for ever.
"""

import time
from collections.abc import Sequence
from queue import Empty
from typing import Any

from rigline._errors import RiglineError, invalid
from rigline._stepping.lane_stream import Pending, unless_error
from rigline._stepping.lanes import Lanes
from rigline._wire.messages import pb


def require_free(lanes: Lanes, named: Sequence[int] = ()) -> None:
    """Refuses lanes whose step has been sent and not received. Naming none means all."""
    if lanes.stream.in_flight:
        busy = set().union(*(each.lanes for each in _deferred(lanes)))
        if taken := busy.intersection(named or busy):
            raise invalid(f"Lane {min(taken)} has a step from send() under way. Call recv() first.")


def send_steps(lanes: Lanes, actions: Any, named: list[int], apart: bool) -> None:
    require_free(lanes, named)
    whole = lanes.step_request(actions, batched=True, rows=len(named))
    parts = [[lane] for lane in named] if apart else [named]
    for part, request in zip(parts, _split(whole, len(named)) if apart else [whole], strict=True):
        request.step.lanes.extend(part)
        lanes.send(Pending(request, part, is_deferred=True))


def receive_steps(
    lanes: Lanes, at_least: int, timeout: float | None
) -> list[tuple[Sequence[int], pb.Steps]]:
    """The lanes and result of each finished request. If one raises, the others stay in flight."""
    if not (sent := _deferred(lanes)):
        raise invalid("There is nothing to receive. Call send() first.")
    _wait(lanes, sent, at_least, None if timeout is None else time.monotonic() + timeout)
    arrived = [(each, each.response) for each in sent if each.response is not None]
    for pending, response in arrived:
        try:
            lanes.report_faults(unless_error(response).steps, stacklevel=4)
        except RiglineError:
            lanes.finish(pending)
            raise
    for pending, _ in arrived:
        lanes.finish(pending)
    return [(pending.lanes, response.steps) for pending, response in arrived]


def _deferred(lanes: Lanes) -> list[Pending]:
    return [each for each in lanes.stream.in_flight.values() if each.is_deferred]


def _wait(lanes: Lanes, sent: list[Pending], at_least: int, deadline: float | None) -> None:
    """Waits for `at_least` lanes, and then reads whatever else has already arrived."""
    busy = sum(len(each.lanes) for each in sent)
    finished = sum(len(each.lanes) for each in sent if each.response is not None)
    if lanes.was_interrupted and finished < busy:
        # The server answers an empty request only after all the earlier ones.
        lanes.barrier = Pending(pb.LanesRequest())
        lanes.send(lanes.barrier)
        lanes.was_interrupted = False
    while finished < busy:
        if lanes.barrier and lanes.barrier.response is not None:
            _free_lost_lanes(lanes, lanes.barrier.request.id)
        left = None if deadline is None else max(0.0, deadline - time.monotonic())
        try:
            pending = lanes.receive(0.0 if finished >= at_least else left)
        except Empty:
            return
        finished += len(pending.lanes) if pending.is_deferred else 0


def _free_lost_lanes(lanes: Lanes, barrier_id: int) -> None:
    """A request that was sent before the barrier and is still unanswered has lost its response."""
    lost = [each for each in lanes.stream.in_flight.unanswered() if each.request.id < barrier_id]
    for pending in lost:
        lanes.finish(pending)
    lanes.barrier = None
    if named := sorted(lane for each in lost if each.is_deferred for lane in each.lanes):
        problem = f"An interruption lost the step results of lanes {named!s:.200}"
        raise RiglineError("cancelled", f"{problem}. They are free again: reset them.")


def _split(whole: pb.LanesRequest, rows: int) -> list[pb.LanesRequest]:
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


def join_steps(parts: Sequence[pb.Steps]) -> pb.Steps:
    """The observations, rewards and flags of several responses, end to end."""
    if len(parts) == 1:
        return parts[0]
    joined = pb.Steps(observations=parts[0].observations)
    for field in ("rewards", "terminated", "truncated"):
        setattr(joined, field, b"".join(getattr(steps, field) for steps in parts))
    for index, column in enumerate(joined.observations.columns):
        same = [steps.observations.columns[index] for steps in parts]
        column.data = b"".join(each.data for each in same)
        column.texts[:] = [text for each in same for text in each.texts]
    return joined
