"""Prioritised level replay: levels with a large value loss, or long unplayed, come back."""

from typing import Any

import numpy as np

import rigline

from .kernels import Array

CAPACITY, REPLAY_CHANCE, TEMPERATURE, STALENESS = 4000, 0.5, 0.1, 0.3
# Above the held-out, tuning and curve seeds.
FRESH_SEEDS = 10_000_000, 2**31


class Levels:
    """The levels that have been scored. When it is full, the lowest score makes way."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._slots: dict[int, int] = {}
        self._seeds: list[int] = []
        self._scores, self._last_played = np.zeros((2, CAPACITY))
        self._by_rank: Array | None = None
        self._episodes = 0

    def score(self, seed: int, score: float) -> None:
        if seed not in self._slots:
            if len(self._seeds) < CAPACITY:
                slot = len(self._seeds)
                self._seeds.append(seed)
            else:
                slot = int(self._scores.argmin())
                if score < self._scores[slot]:
                    return
                del self._slots[self._seeds[slot]]
                self._seeds[slot] = seed
            self._slots[seed], self._last_played[slot] = slot, self._episodes
        self._scores[self._slots[seed]], self._by_rank = score, None

    def draw(self) -> int:
        self._episodes += 1
        count = len(self._seeds)
        if not count or self._random.random() >= REPLAY_CHANCE:
            return int(self._random.integers(*FRESH_SEEDS))
        if self._random.random() < STALENESS:
            totals = (self._episodes - self._last_played[:count]).cumsum()
        else:
            if self._by_rank is None:
                ranks = (-self._scores[:count]).argsort().argsort() + 1.0
                self._by_rank = (ranks ** (-1 / TEMPERATURE)).cumsum()
            totals = self._by_rank
        slot = int(totals.searchsorted(self._random.random() * totals[-1]))
        self._last_played[slot] = self._episodes
        return self._seeds[slot]


class LevelReplay:
    """Gives lanes whose autoreset is off the same-step kind, with seeds that it chooses."""

    def __init__(self, envs: rigline.VectorEnv, seed: int) -> None:
        self._envs, self._levels = envs, Levels(np.random.default_rng([seed, 1]))
        self._playing = [self._levels.draw() for _ in range(envs.num_envs)]
        self._finished: list[int] = []
        self._losses, self._lengths = np.zeros((2, envs.num_envs))

    def reset(self) -> Any:
        return self._envs.reset(seed=self._playing)[0]

    def step(self, actions: Array) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        observations, rewards, terminated, truncated, _ = self._envs.step(actions)
        ended, infos = terminated | truncated, {}
        if ended.any():
            finals = infos["final_obs"] = np.empty(len(ended), object)
            for lane in np.flatnonzero(ended):
                if isinstance(observations, dict):
                    finals[lane] = {key: column[lane] for key, column in observations.items()}
                else:
                    finals[lane] = observations[lane]
                self._finished.append(self._playing[lane])
                self._playing[lane] = self._levels.draw()
            observations, _ = self._envs.reset(seed=self._playing, options={"reset_mask": ended})
        return observations, rewards, terminated, truncated, infos

    def score(self, advantages: Array, ended: Array) -> None:
        """An episode's score is its mean absolute advantage, which is its L1 value loss."""
        finished = iter(self._finished)
        for losses, ends in zip(np.abs(advantages), ended, strict=True):
            self._losses += losses
            self._lengths += 1
            for lane in np.flatnonzero(ends):
                self._levels.score(next(finished), self._losses[lane] / self._lengths[lane])
                self._losses[lane] = self._lengths[lane] = 0
        self._finished = []
