"""Plays several known actions of each lane in one request, and keeps every step's results."""

import math
from collections.abc import Iterator
from time import monotonic
from typing import Any

import numpy as np

from rigline._wire.fast_path.fields import Parts
from rigline._wire.messages import worker_pb
from rigline._worker.copies import Copies
from rigline._worker.verdicts import value_at

#: A longer request would save little, and hold up resets and cancellations.
_MAX_SECONDS = 0.02


def play_ahead(copies: Copies, request: worker_pb.PlayAhead) -> Parts:
    """Stops a lane wherever the server might, so that no step is played that it would not take."""
    lanes, key, goal = request.lanes[:], request.goal_key, request.goal_value
    offered = copies.read_actions(request.actions, len(lanes))
    results = copies.step_results
    played: list[int] = []
    actions: list[Any] = []
    unwrapped: list[float] = []
    stopped: set[int] = set()

    def rows() -> Iterator[tuple[int, int]]:
        deadline, begun = monotonic() + _MAX_SECONDS, set()
        for index, lane in enumerate(lanes):
            if lane in stopped or (lane in begun and monotonic() > deadline):
                continue
            row = len(played)
            begun.add(lane)
            played.append(index)
            actions.append(offered[index])
            yield row, lane
            unwrapped.extend(copies.unwrapped_values([lane]))
            is_usual = row not in results.faults and math.isfinite(results.rewards[row])
            if not is_usual or results.masks.get(row):
                stopped.add(lane)

    def on_step(lane: int, _: Any, terminated: Any, truncated: Any, info: Any) -> None:
        if terminated or truncated or not _falls_short(value_at(info, key), goal):
            stopped.add(lane)

    results.begin(len(lanes))
    copies.play_rows(rows(), actions, on_step, frozenset({key, key.partition(".")[0]} - {""}))
    results.keep_first(len(played))
    outcome = worker_pb.Steps(played=played, stopped=sorted(stopped))
    return [*results.encode(unwrapped=unwrapped), outcome.SerializeToString()]


def _falls_short(value: Any, goal: float) -> bool:
    is_number = isinstance(value, int | float | np.bool_ | np.integer | np.floating)
    return value is None or (is_number and float(value) < goal)
