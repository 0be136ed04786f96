"""Adds whole episodes to a replay buffer that is in use.

A buffer has a column for each lane, and takes a row at a time. HER and n-step returns read an
episode down its column, so each win stays in one.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import numpy as np
from stable_baselines3.her import HerReplayBuffer

from rigline.sb3._trajectories import Trajectory
from rigline.sb3._wrapped import stack

Column = list[tuple[Trajectory, int]]


def add_to_buffer(buffer: Any, wins: Iterable[Trajectory], samples: int) -> None:
    """Adds about `samples` transitions, going round the wins as often as that takes."""
    columns = _columns(wins, buffer.n_envs, samples, max(1, buffer.buffer_size // 2))
    _cut_running_episodes(buffer)
    for row in zip(*columns, strict=True):
        buffer.add(
            stack([win.observations[step] for win, step in row]),
            stack([win.observations[step + 1] for win, step in row]),
            np.stack([win.actions[step] for win, step in row]),
            np.array([win.rewards[step] for win, step in row], np.float32),
            np.array([step + 1 == len(win) for win, step in row]),
            [win.infos[step] for win, step in row],
        )


def _columns(wins: Iterable[Trajectory], count: int, samples: int, max_rows: int) -> list[Column]:
    """Columns of equal length. A win that does not fit loses its start, and keeps its reward."""
    columns: list[Column] = [[] for _ in range(count)]
    source = cycle(wins)
    while sum(map(len, columns)) < min(samples, count * max_rows):
        win = next(source)
        min(columns, key=len).extend((win, step) for step in range(len(win)))
    rows = min(max(map(len, columns)), max_rows)
    for column in columns:
        while len(column) < rows:
            win = next(source)
            column[:0] = [(win, step) for step in range(len(win))]
    return [column[-rows:] for column in columns]


def _cut_running_episodes(buffer: Any) -> None:
    """Ends them as a time limit would, so that none seems to go on into a win."""
    if buffer.size() == 0:
        return
    last = buffer.pos - 1
    if buffer.handle_timeout_termination:
        buffer.timeouts[last, buffer.dones[last] == 0] = True
    buffer.dones[last] = True
    if isinstance(buffer, HerReplayBuffer):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The last trajectory in the replay buffer")
            buffer.truncate_last_trajectory()
