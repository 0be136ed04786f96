"""An environment whose results take every form that a step under a lease has to carry."""

import os
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

OBSERVATIONS = {
    "box": lambda: spaces.Box(-1, 1, (3,), np.float32),
    "image": lambda: spaces.Box(0, 255, (160, 160), np.uint8),
    "discrete": lambda: spaces.Discrete(9),
    "mixed": lambda: spaces.Dict(
        grid=spaces.Box(0, 9, (2, 2), np.uint8),
        facing=spaces.Discrete(4),
        note=spaces.Text(5),
        path=spaces.Sequence(spaces.Discrete(3)),
    ),
}
ACTIONS = {
    "discrete": lambda: spaces.Discrete(3, start=1),
    "box": lambda: spaces.Box(-1, 1, (2,), np.float32),
    "mixed": lambda: spaces.Dict(keys=spaces.MultiBinary(2), arms=spaces.MultiDiscrete([2, 3])),
}


class Dice(gymnasium.Env):
    """Everything is drawn from its generator, which the actions also move on.

    `values` are those that the info's `key` may hold. `trouble` happens on a few steps and resets.
    """

    def __init__(
        self, observations="box", actions="discrete", key=None, values=(), masks=False, trouble=None
    ):
        self.observation_space = OBSERVATIONS[observations]()
        self.action_space = ACTIONS[actions]()
        self.key, self.values, self.masks, self.trouble = key, values, masks, trouble
        self.steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        if self.trouble == "reset" and self.steps and self.np_random.random() < 0.2:
            raise RuntimeError("The table is missing.")
        return self.observation_space.sample(), self._info() | {"options": repr(options)}

    def step(self, action):
        self.steps += 1
        self.np_random.random(len(repr(action)))
        reward, ending, luck = (
            self.np_random.normal(),
            self.np_random.random(),
            self.np_random.random(),
        )
        if luck < 0.01 and self.trouble == "step":
            raise RuntimeError("The dice fell off the table.")
        if luck < 0.01 and self.trouble == "reward":
            reward = float("nan")
        return (
            self.observation_space.sample(),
            reward,
            ending < 0.04,
            0.02 < ending < 0.06,
            self._info(),
        )

    def _info(self):
        random = self.np_random
        info = [{}, {"x": random.random()}, {"x": np.float32(1), "y": np.arange(2)}, {"z": "text"}]
        info = info[random.choice(4, p=[0.1, 0.7, 0.1, 0.1])]
        if self.key and random.random() < 0.9:
            value = self.values[random.integers(len(self.values))]
            first, _, rest = self.key.partition(".")
            info[first] = {rest: value} if rest else value
        if self.masks and random.random() < 0.9:
            info["action_mask"] = np.array([1, *random.integers(2, size=2)], np.int8)
        return info


class Shaped(gymnasium.RewardWrapper):
    def __init__(self):
        super().__init__(Dice())

    def reward(self, reward):
        return reward + 5


class Masked(Dice):
    def action_masks(self):
        return None if self.steps % 3 == 0 else np.array([True, self.steps % 2, False], bool)


class Trail(gymnasium.Env):
    """Each step shows a number from its generator. `total` counts every step that it simulates.

    From its reset number `breaks_at` on, its Stages go wrong in the way that `trouble` names.
    """

    observation_space = spaces.Box(0, 64, (2,), np.float64)
    action_space = spaces.Discrete(2)

    def __init__(self, trouble=None, breaks_at=40):
        self.trouble, self.breaks_at = trouble, breaks_at
        self.total = self.resets = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.resets += 1
        self.place = 0
        return np.zeros(2), {"started": True}

    def step(self, action):
        self.total += 1
        self.place += 1
        trouble = self.trouble if self.resets >= self.breaks_at and self.place == 3 else None
        if trouble == "raises":
            raise RuntimeError("The bridge is down.")
        luck = self.np_random.random() + (trouble == "differs")
        has_ended = trouble == "ends" or (self.place > 20 and luck < 0.3)
        info = {"success": self.place == 2 and luck < 0.5}
        return np.array([self.place, luck]), luck + action, has_ended, False, info


class Endless(Trail):
    def step(self, action):
        observation, reward, _, _, info = super().step(action)
        return observation, reward, False, False, info


class Wide(Trail):
    """Each action has 64 KiB."""

    action_space = spaces.Box(-1, 1, (2**14,), np.float32)

    def step(self, action):
        return super().step(0)


class Slippery(Trail):
    """Action 0 raises, after a while."""

    own_process = True

    def step(self, action):
        if action == 0:
            time.sleep(2.1)
            raise RuntimeError("It slipped.")
        return super().step(action)


class Windy(Trail):
    """From place 4 on, its reward is drawn from `winds` further generators."""

    def __init__(self, winds=0):
        super().__init__()
        self.count = winds

    def reset(self, *, seed=None, options=None):
        self.winds = [np.random.default_rng([seed or 0, index]) for index in range(self.count)]
        return super().reset(seed=seed)

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, sum(wind.random() for wind in self.winds if self.place > 3), *rest

    def snapshot(self):
        return self.place, [wind.bit_generator.state for wind in self.winds if self.place > 3]

    def restore(self, snapshot):
        self.place, states = snapshot
        for wind, state in zip(self.winds, states, strict=False):
            wind.bit_generator.state = state


class Counter(gymnasium.Env):
    """It counts its steps. Action 1 kills its process, 2 hangs, and 3 waits for a file to exist."""

    observation_space = spaces.Box(0, np.inf, (2,), np.float64)
    action_space = spaces.Discrete(4)

    def __init__(self, length=10**6, gate="", leaves_child=False):
        self.length, self.gate, self.leaves_child = length, Path(gate), leaves_child

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.array([0.0, os.getpid()]), {}

    def step(self, action):
        if action == 1:
            if self.leaves_child and os.fork() == 0:
                os.setsid()
                for _ in range(6000):
                    time.sleep(0 if self.gate.exists() else 0.1)
                os._exit(0)
            time.sleep(0.02 * self.leaves_child)
            os.kill(os.getpid(), signal.SIGKILL)
        while action == 2 or (action == 3 and not self.gate.exists()):
            time.sleep(0.01)
        self.steps += 1
        return np.array([self.steps, os.getpid()], float), 1.0, self.steps == self.length, False, {}
