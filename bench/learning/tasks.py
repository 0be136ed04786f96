"""The tasks, their budgets, and the seeds that score them."""

from dataclasses import dataclass, field
from typing import Any

from gymnasium.envs.toy_text.frozen_lake import generate_random_map

from .fast_minigrid import FastMiniGrid
from .fast_table import FastTable

HELD_OUT_SEEDS = range(1_000_000, 1_000_200)
# Neither range is held out, and no method is given either.
TUNING_SEEDS = range(3_000_000, 3_000_200)
CURVE_SEEDS = range(3_100_000, 3_100_032)

EVERYWHERE = ("plain", "rigged")
WITH_CONTROLS = (*EVERYWHERE, "cloning", "cloning+rigged", "uniform", "plr")


@dataclass(frozen=True)
class Task:
    gym_id: str
    budget: int
    methods: tuple[str, ...] = EVERYWHERE
    seeds: tuple[int, ...] = (0, 1, 2)
    success: str = "positive_reward"
    # The learner divides rewards by this, so that on every task the largest is 1.
    largest_reward: float = 1
    env_kwargs: dict[str, Any] = field(default_factory=dict)

    @property
    def is_minigrid(self) -> bool:
        return self.gym_id.startswith("MiniGrid-")

    @property
    def discount(self) -> float:
        return 0.97 if self.is_minigrid else 0.99

    def stand_in(self) -> Any:
        return (FastMiniGrid if self.is_minigrid else FastTable)(self.gym_id, **self.env_kwargs)

    def source(self, real: bool) -> dict[str, Any]:
        """The arguments that name the real environment, or its stand-in, to a Rigline client."""
        if real:
            env, kwargs = f"gym:{self.gym_id}", self.env_kwargs
        else:
            factory = "fast_minigrid:FastMiniGrid" if self.is_minigrid else "fast_table:FastTable"
            env, kwargs = f"py:{__package__}.{factory}", {"gym_id": self.gym_id, **self.env_kwargs}
        return {"env": env, "env_kwargs": kwargs, "success": self.success}


# The step limit is that of FrozenLake8x8-v1, and over six times the shortest way across.
_LARGE_LAKE = {
    "desc": generate_random_map(size=16, seed=0),
    "is_slippery": False,
    "max_episode_steps": 200,
}

TASKS = {
    "FrozenLake-slippery": Task("FrozenLake8x8-v1", 600_000),
    "MultiRoom-N4": Task("MiniGrid-MultiRoom-N4-S5-v1", 600_000, WITH_CONTROLS),
    "FrozenLake-16x16": Task("FrozenLake-v1", 600_000, env_kwargs=_LARGE_LAKE),
    "KeyCorridor": Task("MiniGrid-KeyCorridorS3R3-v0", 1_000_000, WITH_CONTROLS),
    "Taxi": Task("Taxi-v4", 1_000_000, success="terminated", largest_reward=20),
    "ObstructedMaze-1Dlh": Task("MiniGrid-ObstructedMaze-1Dlh-v0", 1_500_000),
    "MultiRoom-N6": Task("MiniGrid-MultiRoom-N6-v0", 3_000_000),
    "LockedRoom": Task("MiniGrid-LockedRoom-v0", 5_000_000, seeds=(0,)),
    "ObstructedMaze-2Dlh": Task("MiniGrid-ObstructedMaze-2Dlh-v0", 5_000_000, seeds=(0,)),
}
