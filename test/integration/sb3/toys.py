"""Small environments that the server's workers import."""

from copy import deepcopy

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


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

    def jump(self, distance=1, backwards=False):
        self.position += -distance if backwards else distance
        return self.position

    def state_view(self):
        return {"position": self.position}


class MaskedWalk(Walk):
    """Its mask forbids the action that breaks it."""

    def action_masks(self):
        return np.array([True, True, False])


class Slide(gym.Env):
    """A point slides to a goal that the seed places. Its actions are not centred on zero."""

    action_space = Box(np.float32([-1]), np.float32([3]))

    def __init__(self, goals=False):
        self.goals, line = goals, Box(-100, 100, (1,))
        parts = Dict(observation=line, achieved_goal=line, desired_goal=line)
        self.observation_space = parts if goals else Box(-100, 100, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.goal = np.zeros(1, np.float32), np.float32([5 + (seed or 0) % 3])
        return self._observe(), {}

    def step(self, action):
        self.position = self.position + action.astype(np.float32) - 2
        won = bool(abs(self.position - self.goal)[0] < 0.5)
        return self._observe(), float(won), won, False, {"is_success": won, "reach": 0.5}

    def compute_reward(self, achieved_goal, desired_goal, infos):
        reach = np.array([info["reach"] for info in infos])
        return (abs(achieved_goal - desired_goal)[:, 0] < reach).astype(np.float32)

    def _observe(self):
        if not self.goals:
            return np.concatenate([self.position, self.goal])
        position = self.position
        return {"observation": position, "achieved_goal": position, "desired_goal": self.goal}


class Checksum(Sampler):
    """Lasts 5 to 24 steps. Its return weighs each action at random, and so changes with any one."""

    def reset(self, *, seed=None, options=None):
        observation, _ = super().reset(seed=seed)
        self.left = int(self.np_random.integers(5, 25))
        return observation, {}

    def step(self, action):
        self.left -= 1
        reward = float(np.sum(action * (1 + self.np_random.random(np.shape(action)))))
        return self.observation_space.sample(), reward, self.left == 0, False, {"won": False}
