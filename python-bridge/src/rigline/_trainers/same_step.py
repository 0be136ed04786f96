"""Lanes as trainers from before Gymnasium 1.0 see them.

An episode that ends is reset in the same step, each lane has a dict of its own for its info, and
the last info of an episode holds its statistics.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from rigline._arguments import EnvLike, invalid
from rigline._stepping.facts import Facts, collect_facts
from rigline._trainers.source import Source, make_vec
from rigline._wire.info_tables import Table
from rigline._wire.tensors import Array

Info = dict[str, Any]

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
            raise invalid("This adapter always resets in the same step: leave out autoreset_mode.")
        self.envs = make_vec(
            source, env, num_envs=num_envs, autoreset_mode=AutoresetMode.SAME_STEP, **options
        )
        self.count = self.envs.num_envs
        self.faults = 0
        # Below the vector environment, whose batching of infos would change their types.
        self._lanes = self.envs._lanes
        self._returns = np.zeros(self.count)
        self._lengths = np.zeros(self.count, int)
        self._started = np.zeros(self.count)

    def reset(
        self, seeds: Any, options: Any, lanes: Sequence[int] | None = None
    ) -> tuple[Any, list[Info]]:
        """`seeds` covers every lane, and the result only `lanes`."""
        spread = self.envs._spread(seeds)
        named = list(range(self.count) if lanes is None else lanes)
        steps = self._lanes.reset([spread[lane] for lane in named], options, lanes or ())
        self._lanes.report_faults(steps)
        self._start(named)
        facts = Facts(len(named))
        collect_facts(steps, facts, facts)
        observations = self._lanes.observations.read(steps.observations, len(named))
        return observations, self._infos(steps.infos, facts, range(len(named)), steps.info_tables)

    def step(self, actions: Any) -> Step:
        steps = self._lanes.step(actions, batched=True)
        rewards = np.frombuffer(steps.rewards, "<f8").copy()
        self._returns += rewards
        self._lengths += 1
        facts, ending = Facts(self.count), Facts(self.count)
        collect_facts(steps, facts, ending)
        endings = self._end(steps.ends, ending) if steps.ends.rows else {}
        self.faults += len(steps.faults.rows)
        self._lanes.report_faults(steps)
        return Step(
            self._lanes.observations.read(steps.observations, self.count),
            rewards,
            np.frombuffer(steps.terminated, bool).copy(),
            np.frombuffer(steps.truncated, bool).copy(),
            self._infos(steps.infos, facts, range(self.count), steps.info_tables),
            endings,
        )

    def _end(self, ends: Any, facts: Facts) -> dict[int, Ending]:
        lanes = ends.rows[:]
        observations = self._lanes.observations.read_rows(ends.final_observations, len(lanes))
        infos = self._infos(ends.final_infos, facts, lanes)
        endings = {}
        for lane, observation, info in zip(lanes, observations, infos, strict=True):
            statistics = {
                "r": float(self._returns[lane]),
                "l": int(self._lengths[lane]),
                "t": round(time.monotonic() - float(self._started[lane]), 6),
            }
            if "fault" in info.get("rigline", ()):
                # A hook may break after the environment has scored its own episode.
                info = {key: value for key, value in info.items() if key not in _SCORES}
            endings[lane] = Ending(observation, info, statistics)
        self._start(lanes)
        return endings

    def _start(self, lanes: list[int]) -> None:
        self._returns[lanes], self._lengths[lanes] = 0, 0
        self._started[lanes] = time.monotonic()

    def _infos(
        self, texts: Sequence[str], facts: Facts, rows: Sequence[int], tables: Sequence[Any] = ()
    ) -> list[Info]:
        """`rows` says where in `facts` each of the texts belongs."""
        infos = [self._lanes.read_info(text) for text in texts[:] or [""] * len(rows)]
        for table in tables:
            for row, info in Table(table, None).by_row().items():
                infos[row] = info
        batched: dict[str, Any] = {}
        facts.attach(batched)
        if not batched:
            return infos
        columns = batched["rigline"]
        keys = [key for key in columns if not key.startswith("_")]
        for info, row in zip(infos, rows, strict=True):
            if batched["_rigline"][row]:
                info["rigline"] = {k: columns[k].item(row) for k in keys if columns[f"_{k}"][row]}
        return infos
