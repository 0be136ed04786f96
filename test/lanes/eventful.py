"""An environment in which the seed chooses what happens, and at which step. It logs every step."""

import math
import os
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

EVENTS = ("nothing", "end", "success", "mask", "error", "nan")


class Eventful(gym.Env[Any, Any]):
    observation_space = gym.spaces.Box(0, np.inf, (2,), np.float64)
    action_space = gym.spaces.Discrete(4)

    def __init__(self, crashes: bool = False) -> None:
        self._crashes = crashes

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._event = EVENTS[(seed or 0) % len(EVENTS)]
        self._due, self._steps, self._total = 3 + 4 * (seed or 0), 0, 0
        return np.zeros(2), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        with Path(os.environ["STEP_LOG"]).open("a") as log:
            log.write(".")
        self._steps += 1
        self._total += int(action)
        event = self._event if self._steps == self._due else "nothing"
        if event == "error":
            if self._crashes:
                os._exit(1)
            raise ValueError("It broke.")
        info: dict[str, Any] = {"success": event == "success"}
        if event == "mask":
            info["action_mask"] = np.array([1, 0, 0, 0], np.int8)
        reward = math.nan if event == "nan" else float(action)
        return np.array([self._steps, self._total], np.float64), reward, event == "end", False, info


gym.register("Eventful-v0", Eventful, max_episode_steps=100, disable_env_checker=True)
