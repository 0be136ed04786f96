"""Lanes as trainers from before Gymnasium 1.0 see them.

An episode that ends is reset in the same step, each lane has a dict of its own for its info, and
the last info of an episode holds its statistics.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from rigline._arguments import EnvLike
from rigline._errors import invalid
from rigline._stepping.steps import Info
from rigline._trainers.source import Source, make_vec
from rigline._wire.tensors import Array

_SCORES = ("episode", "is_success")


@dataclass(frozen=True)
class Ending:
    """`statistics` has the return "r", the length "l" and the seconds "t"."""

    observation: Any
    info: Info
    statistics: dict[str, Any]


@dataclass(frozen=True)
class Step:
    """For a lane in `endings`, the observation and the info are its next episode's first."""

    observations: Any
    rewards: Array
    terminated: Array
    truncated: Array
    infos: list[Info]
    endings: dict[int, Ending]


class SameStepLanes:
    def __init__(
        self, source: Source, env: EnvLike | None, num_envs: int, options: dict[str, Any]
    ) -> None:
        if "autoreset_mode" in options:
            raise invalid("This adapter always resets in the same step. Leave out autoreset_mode.")
        self.envs = make_vec(
            source, env, num_envs=num_envs, autoreset_mode=AutoresetMode.SAME_STEP, **options
        )
        self.count = self.envs.num_envs
        self.faults = 0
        # The vector environment is bypassed, since batching the infos would change their types.
        self._lanes = self.envs._lanes
        self._returns = np.zeros(self.count)
        self._lengths = np.zeros(self.count, int)
        self._started = np.zeros(self.count)

    def reset(
        self, seeds: Any, options: Any, lanes: Sequence[int] | None = None
    ) -> tuple[Any, list[Info]]:
        """`seeds` covers every lane, and the result only `lanes`."""
        all_seeds = self.envs._lane_seeds(seeds)
        named = list(range(self.count) if lanes is None else lanes)
        steps = self._lanes.reset([all_seeds[lane] for lane in named], options, lanes or ())
        self._lanes.report_faults(steps)
        self._start(named)
        decoder = self._lanes.decoder
        return decoder.arrays(steps, len(named))[0], decoder.row_infos(steps, len(named))[0]

    def step(self, actions: Any) -> Step:
        (observations, rewards, terminated, truncated), steps = self._lanes.step_arrays(actions)
        infos, finals = self._lanes.decoder.row_infos(steps, self.count)
        self._returns += rewards
        self._lengths += 1
        endings = {lane: self._ending(lane, *final) for lane, final in finals.items()}
        if endings:
            self._start(list(endings))
        self.faults += len(steps.faults.rows)
        self._lanes.report_faults(steps)
        return Step(observations, rewards, terminated, truncated, infos, endings)

    def _ending(self, lane: int, observation: Any, info: Info) -> Ending:
        statistics = {
            "r": float(self._returns[lane]),
            "l": int(self._lengths[lane]),
            "t": round(time.monotonic() - float(self._started[lane]), 6),
        }
        if "fault" in info.get("rigline", ()):
            # A hook may break after the environment has scored its own episode.
            info = {key: value for key, value in info.items() if key not in _SCORES}
        return Ending(observation, info, statistics)

    def _start(self, lanes: list[int]) -> None:
        self._returns[lanes], self._lengths[lanes] = 0, 0
        self._started[lanes] = time.monotonic()
