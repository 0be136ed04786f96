"""One learner on one task, with the count of every step that it has cost."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ..learning.inputs import RealInputs
from ..learning.kernels import Array
from ..learning.learner import Learner
from ..learning.tasks import CURVE_SEEDS
from .tasks import Copies, Task, Values

STEPS_BETWEEN_SCORES = 4096
# Scoring stops early where the rate is plainly too low: after so many episodes, so many losses.
SCREENS = (4, 2), (20, 6), (50, 10), (100, 10)


class ScaledInputs(RealInputs):
    """Maps a bounded Box to -1 to 1, since MountainCar's speed is otherwise too small to matter."""

    def __init__(self, space: spaces.Box) -> None:
        super().__init__(space)
        self._centre, self._radius = (space.high + space.low) / 2, (space.high - space.low) / 2

    def codes(self, observations: Any) -> Array:
        return np.asarray((observations - self._centre) / self._radius, np.float32)

    code = codes


class Run:
    def __init__(self, task: Task, seed: int) -> None:
        self.task, self.seed = task, seed
        env = gymnasium.make(task.gym_id)
        self.spaces = env.observation_space, env.action_space
        self.learner = Learner(*self.spaces, task.discount, seed, task.reward_unit)
        if isinstance(env.observation_space, spaces.Box):
            self.learner.network.inputs = ScaledInputs(env.observation_space)
        self.cost: Counter[str] = Counter()
        self.has_reached_target = False
        self._copies: list[Copies] = []
        self._scoring_random = np.random.default_rng(0)

    def train(self, envs: Any, before_rollout: Callable[[], None] = lambda: None) -> None:
        """Trains until the budget is spent, or 90% of unseen episodes at the targets are won."""
        before_rollout()
        codes = self.learner.network.codes(envs.reset(seed=2_000_000 + 1000 * self.seed)[0])
        while self.cost.total() < self.task.budget:
            rollout = self.learner.collect(envs, codes, lambda _: False)
            self.learner.update(rollout)
            codes = rollout.codes[-1]
            self.cost["training"] += rollout.rewards.size
            if self.cost["training"] % STEPS_BETWEEN_SCORES == 0 and self._wins_enough():
                self.has_reached_target = self.cost.total() <= self.task.budget
                return
            before_rollout()

    def play(
        self, episodes: Sequence[tuple[Values, int]], random: np.random.Generator
    ) -> tuple[list[bool], int]:
        """Whether each episode, given by its values and seed, is won, and the steps in all."""
        self._copies += [Copies(self.task) for _ in episodes[len(self._copies) :]]
        playing = {i: self._copies[i].start(*episode) for i, episode in enumerate(episodes)}
        wins, steps = [False] * len(episodes), 0
        while playing:
            actions = self.learner.act([seen for _, seen in playing.values()], random)
            steps += len(actions)
            for (index, (env, _)), action in zip(list(playing.items()), actions, strict=True):
                seen, _, terminated, truncated, _ = env.step(action)
                playing[index], wins[index] = (env, seen), bool(terminated)
                if terminated or truncated:
                    del playing[index]
        return wins, steps

    def _wins_enough(self) -> bool:
        """These episodes only measure. No method sees them, so they are not charged."""
        target, played, losses = self.task.grid[-1], 0, 0
        for episodes, most_losses in SCREENS:
            starts = [(target, seed) for seed in CURVE_SEEDS[played:episodes]]
            losses += self.play(starts, self._scoring_random)[0].count(False)
            played = episodes
            if losses > most_losses:
                return False
        return True
