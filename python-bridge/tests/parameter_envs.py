"""Small environments with parameters."""

import os

import gymnasium
import numpy as np
from gymnasium import spaces

from rigline.environment import AgentEnvironment, Reset, Step


class Hurdles(gymnasium.Env):
    """Action 1 clears a hurdle and action 0 loses. The observation is (position, count, height)."""

    observation_space = spaces.Box(-100, 100, (3,))
    action_space = spaces.Discrete(2)

    def __init__(self, height=1.0, shape=None, **unused):
        if height == 13:
            raise ValueError("Thirteen is unlucky.")
        self.height, self.shape, self.episodes = height, shape, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.count = 0, (options or {}).get("count", 3)
        if self.count < 1:
            raise ValueError("The count must be positive.")
        self.episodes += 1
        given = {"options": options, "height": self.height, "shape": self.shape}
        return self.observe(), {"given": repr(given), "episodes": self.episodes}

    def step(self, action):
        self.position += 1
        won = bool(action == 1 and self.position == self.count)
        return self.observe(), float(won), won or action == 0, False, {"is_success": won}

    def observe(self):
        return np.array([self.position, self.count, self.height], np.float32)


class Unseeded(Hurdles):
    def observe(self):
        return super().observe() + np.float32(np.random.default_rng().random() / 100)


class Growing(Hurdles):
    def __init__(self, cells=3):
        super().__init__()
        self.observation_space = spaces.Box(-100, 100, (cells,))

    def reset(self, *, seed=None, options=None):
        self.action_space = spaces.Discrete((options or {}).get("moves", 2))
        return super().reset(seed=seed, options=options)


class GrowingInPlace(Hurdles):
    def __init__(self):
        super().__init__()
        self.action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.action_space.n = np.int64((options or {}).get("moves", 2))
        return super().reset(seed=seed, options=options)


class OnePerProcess(Hurdles):
    own_process = True
    is_built = False

    def __init__(self, height):
        assert not OnePerProcess.is_built, f"A second copy was built in process {os.getpid()}."
        OnePerProcess.is_built = True
        super().__init__(height)


class Countdown(AgentEnvironment):
    def __init__(self, limit):
        self.step_limit = limit

    def reset(self, seed, task, options):
        return Reset(f"{self.step_limit} {options['word']}")

    def step(self, action):
        return Step("Go on.")
