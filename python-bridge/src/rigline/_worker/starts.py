"""Reads how each row of a Reset is to start."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from rigline._wire.messages import pb, worker_pb
from rigline._worker.replays import Replay, ReplayOptions


class Start(NamedTuple):
    """`kwargs` is None where episodes have no parameters."""

    seed: int | None
    options: str
    kwargs: str | None
    replay: Replay | None


def read_starts(
    request: worker_pb.Reset, read_actions: Callable[[pb.Batch, int], list[Any]]
) -> list[Start]:
    rows = len(request.lanes)
    seeds: list[int | None] = np.frombuffer(request.seeds, "<u8").tolist() or [None] * rows
    if seeded := request.seeded:
        seeds = [seed if is_set else None for seed, is_set in zip(seeds, seeded, strict=True)]
    kwargs: Sequence[str | None] = request.kwargs[:] or [None] * rows
    replays: list[Replay | None] = [None] * rows
    if lengths := request.replay_lengths[:]:
        actions = read_actions(request.replay_actions, sum(lengths))
        plans = {plan.row: plan for plan in request.snapshot_plans}
        options = ReplayOptions(request.watched_key, request.lasting[:], request.has_process_state)
        for row, (first, end) in enumerate(pairwise(accumulate(lengths, initial=0))):
            if first < end:
                replays[row] = Replay(actions[first:end], plans.get(row), options)
    return list(map(Start, seeds, request.options[:] or [""] * rows, kwargs, replays))
