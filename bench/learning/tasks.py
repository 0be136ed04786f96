"""The tasks, their budgets, and the seeds that score them."""

from dataclasses import dataclass
from typing import Any

import gymnasium

from .fast_minigrid import FastMiniGrid
from .fast_table import FastTable

HELD_OUT_SEEDS = range(1_000_000, 1_000_200)
# Neither range is held out, and no method is given either.
TUNING_SEEDS = range(3_000_000, 3_000_200)
CURVE_SEEDS = range(3_100_000, 3_100_100)

BOTH_ARMS = ("plain", "rigged")
WITH_CONTROLS = (*BOTH_ARMS, "cloning", "cloning+rigged", "uniform", "plr")
SB3_ARMS = ("sb3-plain", "sb3-rigged")


@dataclass(frozen=True)
class Task:
    gym_id: str
    budget: int
    methods: tuple[str, ...] = BOTH_ARMS
    seeds: tuple[int, ...] = (0, 1, 2)
    # A final task is run once, when the rigger is finished, and never guides its design.
    final: bool = False
    # The success rule, for an environment whose info does not give a verdict.
    success: Any = None
    discount: float = 0.99
    # The NumPy learner divides rewards by this, so that its values stay near 1.
    reward_unit: float = 1
    stand_in: type[FastMiniGrid | FastTable] | None = None

    def make(self, real: bool) -> gymnasium.Env[Any, Any]:
        """The real environment, or its stand-in if it has one."""
        if real or not self.stand_in:
            return gymnasium.make(self.gym_id)
        return self.stand_in(self.gym_id)

    def source(self, real: bool, snapshots: bool = True) -> dict[str, Any]:
        """The arguments that name to a Rigline client what `make` gives."""
        env, kwargs = f"gym:{self.gym_id}", {}
        if self.stand_in and not real:
            env = f"py:{self.stand_in.__module__}:{self.stand_in.__name__}"
            kwargs = {"gym_id": self.gym_id}
        if not snapshots:
            env, kwargs = f"py:{__package__}.uncopyable:make", {"env": env, **kwargs}
        return {"env": env, "env_kwargs": kwargs, "success": self.success}


def own(name: str) -> str:
    return f"{__package__}.environments:{name}-v0"


def minigrid(gym_id: str, budget: int, **more: Any) -> Task:
    return Task(
        gym_id, budget, success="positive_reward", discount=0.97, stand_in=FastMiniGrid, **more
    )


def long_minigrid(gym_id: str) -> Task:
    return minigrid(gym_id, 5_000_000, seeds=(0,), final=True)


def lake(gym_id: str, budget: int) -> Task:
    return Task(gym_id, budget, success="positive_reward", stand_in=FastTable)


def point_maze(size: str, budget: int, methods: tuple[str, ...]) -> Task:
    return Task(f"gymnasium_robotics:PointMaze_{size}-v3", budget, methods, reward_unit=20)


TASKS = {
    # Balancing, long paths, fetching and continuous mazes.
    "BallOnBeam": Task(own("BallOnBeam"), 150_000, reward_unit=20),
    "Drone": Task(own("Drone"), 200_000, final=True, success="truncated", reward_unit=20),
    "GustyBridge": Task(own("GustyBridge"), 300_000),
    "Signposts": Task(own("Signposts"), 500_000),
    "Rapids": Task(own("Rapids"), 500_000, final=True),
    "Errands": Task(own("Errands"), 1_000_000),
    "Crane": Task(own("Crane"), 1_000_000),
    "Kitchen": Task(own("Kitchen"), 1_000_000, final=True),
    "PuckMaze": Task(own("PuckMaze"), 1_000_000),
    "Cave": Task(own("Cave"), 1_000_000, final=True),
    # Plain training learns these, so the rigger must do no harm.
    "CartPole": Task("CartPole-v1", 200_000, success="truncated", reward_unit=20),
    "Acrobot": Task("Acrobot-v1", 200_000, success="terminated", reward_unit=20),
    "LunarLander": Task(
        "LunarLander-v3", 500_000, success={"return_at_least": 200}, reward_unit=50
    ),
    "FrozenLake-slippery": lake("FrozenLake8x8-v1", 600_000),
    "PointMaze_UMaze": point_maze("UMaze", 200_000, (*BOTH_ARMS, *SB3_ARMS)),
    # Deterministic tasks with sparse rewards.
    "MultiRoom-N4": minigrid("MiniGrid-MultiRoom-N4-S5-v1", 300_000, methods=WITH_CONTROLS),
    "FrozenLake-16x16": lake(own("FrozenLake16x16"), 300_000),
    "KeyCorridor": minigrid("MiniGrid-KeyCorridorS3R3-v0", 500_000, methods=WITH_CONTROLS),
    "Taxi": Task("Taxi-v4", 500_000, success="terminated", reward_unit=20, stand_in=FastTable),
    "ObstructedMaze-1Dlh": minigrid("MiniGrid-ObstructedMaze-1Dlh-v0", 750_000),
    "MultiRoom-N6": minigrid("MiniGrid-MultiRoom-N6-v0", 1_500_000),
    "MultiRoom-N12-S10": long_minigrid(own("MiniGrid-MultiRoom-N12-S10")),
    "KeyCorridorS4R3": long_minigrid("MiniGrid-KeyCorridorS4R3-v0"),
    "ObstructedMaze-2Dlhb": long_minigrid("MiniGrid-ObstructedMaze-2Dlhb-v1"),
    # For Stable-Baselines3 alone.
    "PointMaze_Medium": point_maze("Medium", 400_000, SB3_ARMS),
    "PointMaze_Large": point_maze("Large", 800_000, SB3_ARMS),
}
