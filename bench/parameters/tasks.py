"""Public environments, and the parameters that make each easier."""

from dataclasses import dataclass
from typing import Any

import gymnasium
import minigrid  # noqa: F401 (it registers its environments)
import numpy as np

from rigline import Range

# As many points as the rigger's path has at first.
GRID_POINTS = 17

Values = dict[str, Any]


@dataclass(frozen=True)
class Task:
    gym_id: str
    parameters: dict[str, Range]
    budget: int
    discount: float
    reward_unit: float = 1

    @property
    def grid(self) -> list[Values]:
        """Evenly spaced values from easy to the target, among which the controls choose."""
        points: list[Values] = []
        for position in np.linspace(0, 1, GRID_POINTS).tolist():
            point = {name: _between(each, position) for name, each in self.parameters.items()}
            if point not in points:
                points.append(point)
        return points

    def given_to(self, via: str, values: Values) -> Values:
        return {name: value for name, value in values.items() if self.parameters[name].via == via}


class Copies:
    """One real environment for each set of constructor arguments, built when it is first needed."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._envs: dict[str, gymnasium.Env[Any, Any]] = {}

    def start(self, values: Values, seed: int) -> tuple[gymnasium.Env[Any, Any], Any]:
        """The environment, and its first observation."""
        kwargs = self._task.given_to("kwargs", values)
        if repr(kwargs) not in self._envs:
            self._envs[repr(kwargs)] = gymnasium.make(self._task.gym_id, **kwargs)
        env = self._envs[repr(kwargs)]
        return env, env.reset(seed=seed, options=self._task.given_to("options", values) or None)[0]


def _between(parameter: Range, position: float) -> float:
    value = (1 - position) * parameter.easy + position * parameter.target
    return round(value) if isinstance(parameter.target, int) else value


CAR_START = {"low": Range(0.4, -0.6), "high": Range(0.5, -0.4)}
ROOMS = Range(1, 4, via="kwargs")

# An episode of each terminates only at the goal. The targets are those of the registered task.
TASKS = {
    "MountainCar": Task(
        "MountainCar-v0",
        CAR_START,
        budget=150_000,
        discount=0.99,
        reward_unit=20,
    ),
    "MountainCarContinuous": Task(
        "MountainCarContinuous-v0",
        CAR_START,
        budget=100_000,
        discount=0.99,
        reward_unit=20,
    ),
    "MultiRoom": Task(
        "MiniGrid-MultiRoom-N4-S5-v1",
        {"minNumRooms": ROOMS, "maxNumRooms": ROOMS},
        budget=250_000,
        discount=0.97,
    ),
}
