"""Environments with members to use, and with action masks."""

import os
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from rigline.environment import AgentEnvironment, Reset

WIND = 0


class Track(gymnasium.Env):
    """Action 1 moves on by `speed`. The goal does not show in the observation."""

    observation_space = spaces.Box(0, 1000, (1,), np.float32)
    action_space = spaces.Discrete(2)
    records: ClassVar = {"best": 0}

    def __init__(self):
        self.speed, self.goal, self.settings = 1, 60, {"bonus": [0]}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.trail = 0, []
        return np.zeros(1, np.float32), {}

    def step(self, action):
        if self.position < 0:
            raise RuntimeError("off the track")
        self.position += int(action) * self.speed
        won = self.position >= self.goal
        return np.array([self.position], np.float32), float(won), won, False, {"is_success": won}

    def speed_up(self, by=1):
        self.speed += by
        return self.speed

    def set_goal(self, goal):
        self.goal = goal

    def set_bonus(self, bonus):
        self.settings["bonus"][0] = bonus
        return True

    def set_record(self, best):
        self.records["best"] = best
        return True

    def set_wind(self, wind):
        global WIND
        WIND = wind
        return True

    def jump(self, position):
        self.trail.append(position)
        self.position = position

    def distance(self, scale=1):
        return scale * (self.goal - self.position)

    def refuse(self):
        raise ValueError("no such level")

    def widen(self):
        self.action_space = spaces.Discrete(3)

    def pid(self):
        return os.getpid()

    def compute_reward(self, achieved, desired, infos):
        penalties = np.array([info.get("penalty", 0) for info in infos])
        return -(np.abs(achieved - desired).sum(axis=-1) > 0.5).astype(np.float32) - penalties


class SharedTrack(Track):
    """Its speed and its hidden wear depend on class variables and a module variable."""

    gear, friction = 1, 1

    def reset(self, *, seed=None, options=None):
        self.wear = 0
        return super().reset(seed=seed)

    def step(self, action):
        self.speed = self.gear + WIND
        self.wear += self.friction
        return super().step(action)

    @classmethod
    def set_gear(cls, gear):
        cls.gear = gear
        return gear

    @classmethod
    def set_friction(cls, friction):
        cls.friction = friction
        return friction


def wrapped_track():
    return gymnasium.wrappers.TimeLimit(Track(), 100)


class Greeter(AgentEnvironment):
    greeting = "Hello."
    own_process = True

    def reset(self, seed, task, options):
        return Reset(self.greeting)

    def step(self, action):
        raise RuntimeError("broken")


class Lock(gymnasium.Env):
    """Each position allows two of six actions, one of which moves on. A masked one is an error."""

    observation_space = spaces.Box(0, 100, (1,), np.float32)
    action_space = spaces.Discrete(6)

    def __init__(self, length=8, log=None):
        self.length, self.log = length, log

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return self.observe(), self.info()

    def mask(self):
        return np.isin(np.arange(6), [self.position % 6, (self.position + 2) % 6])

    def observe(self):
        return np.array([self.position], np.float32)

    def info(self):
        return {"is_success": self.position == self.length}

    def step(self, action):
        if not self.mask()[action]:
            if self.log:
                with open(self.log, "a") as file:  # noqa: PTH123
                    print(self.position, action, file=file)
            raise ValueError(f"action {action} is masked")
        self.position = self.position + 1 if action == self.position % 6 else 0
        won = self.position == self.length
        return self.observe(), float(won), won, False, self.info()


class MethodLock(Lock):
    def action_masks(self):
        return self.mask()


class InfoLock(Lock):
    def info(self):
        return {**super().info(), "action_mask": self.mask().astype(np.int8)}


class Fixed(gymnasium.Env):
    """Has the given mask, and is won by any action in `allowed`."""

    observation_space = spaces.Discrete(1)

    def __init__(self, space, mask, allowed=()):
        self.action_space, self.mask, self.allowed = space, mask, allowed

    def action_masks(self):
        return self.mask

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 0.0, True, False, {"is_success": np.asarray(action).tolist() in self.allowed}


class Goals(gymnasium.Env):
    action_space = spaces.Discrete(2)
    observation_space = spaces.Dict(
        {
            name: spaces.Box(-100, 100, (2,), np.float32)
            for name in ("observation", "achieved_goal", "desired_goal", "action_mask")
        }
    )

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return self.step(0)[0], {}

    def step(self, action):
        self.time += 1
        observation = {name: np.full(2, self.time, np.float32) for name in self.observation_space}
        return observation, 0.0, False, False, {}
