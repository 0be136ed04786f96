"""A quick stand-in for Taxi and FrozenLake, which steps through the real one's transition table."""

from bisect import bisect_right
from itertools import accumulate
from typing import Any

import gymnasium


class FastTable(gymnasium.Env[int, int]):
    """Draws the same random numbers as the real environment, and leaves out its infos."""

    def __init__(self, gym_id: str, **kwargs: Any) -> None:
        made = gymnasium.make(gym_id, **kwargs)
        real: Any = made.unwrapped
        assert made.spec and made.spec.max_episode_steps
        self.spec, self._limit = made.spec, made.spec.max_episode_steps
        self.observation_space, self.action_space = real.observation_space, real.action_space
        self._outcomes = real.P
        self._starts = real.initial_state_distrib.cumsum().tolist()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._draw = self.np_random.random
        self._state, self._steps = bisect_right(self._starts, self._draw()), 0
        return self._state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        outcomes, draw = self._outcomes[self._state][action], self._draw()
        chosen = 0
        if len(outcomes) > 1:
            chosen = bisect_right([*accumulate([outcome[0] for outcome in outcomes])], draw)
        _, self._state, reward, terminated = outcomes[chosen]
        self._steps += 1
        return self._state, reward, terminated, self._steps >= self._limit, {}
