"""Small environments that the server's workers import."""

from copy import deepcopy

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete


class Sampler(gym.Env):
    """Shows random observations, and reports the action that it got. It ends in every way."""

    def __init__(self, observation_space, action_space):
        # Lanes in one worker are given the same space, and it holds a generator.
        self.observation_space, self.action_space = deepcopy(observation_space), action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observation_space.sample(), {"seed": seed, "options": options}

    def step(self, action):
        reward, stop, cut = self.np_random.random(3).tolist()
        info = {"action": action, "mixed": 1 if reward < 0.5 else reward}
        return self.observation_space.sample(), reward, stop < 0.15, cut < 0.15, info


class Walk(gym.Env):
    """Action 1 moves right, 0 goes back to the start and 2 breaks. The far end wins."""

    def __init__(self, length=3, choices=3):
        self.length = length
        self.observation_space = Box(0, length, (1,))
        self.action_space = Discrete(choices)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        if action == 2:
            raise OSError("the floor gave way")
        self.position = self.position + 1 if action == 1 else 0
        won = self.position == self.length
        return np.array([self.position], np.float32), float(won), won, False, {"won": won}

    def state_view(self):
        return {"position": self.position}
