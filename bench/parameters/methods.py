"""The ways to choose each episode's values."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import rigline

from ..learning.account import STEPS_AN_EPOCH
from ..learning.learner import LANES
from .run import Run
from .tasks import Copies, Values

SERVER_CONFIG = Path(__file__).parents[1] / "learning" / "server.yaml"
# Apart from the seeds that score a policy.
TRAINING_SEEDS = 10_000_000, 2**31
# Syllabus has no default interval. With its default of one episode, p(1 - p) would always be 0.
SYLLABUS_INTERVAL, SYLLABUS_EPISODES_A_POINT = 20_480, 3


class Chosen(gymnasium.Env[Any, Any]):
    """Plays each episode at the values that `choose` gives."""

    def __init__(self, run: Run, choose: Callable[[], Values]) -> None:
        self.observation_space, self.action_space = run.spaces
        self._copies, self._choose = Copies(run.task), choose

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        task_seed = int(self.np_random.integers(*TRAINING_SEEDS))
        self._env, observation = self._copies.start(self._choose(), task_seed)
        return observation, {}

    def step(self, action: Any) -> Any:
        return self._env.step(action)


def lanes(run: Run, choose: Callable[[], Values]) -> SyncVectorEnv:
    makers = [lambda: Chosen(run, choose)] * LANES
    return SyncVectorEnv(makers, autoreset_mode=AutoresetMode.SAME_STEP)


def target(run: Run) -> None:
    values = run.task.grid[-1]
    run.train(lanes(run, lambda: values))


def uniform(run: Run) -> None:
    grid, random = run.task.grid, np.random.default_rng([run.seed, 1])
    run.train(lanes(run, lambda: grid[random.integers(len(grid))]))


def syllabus(run: Run) -> None:
    """Syllabus's `Learnability`, which draws each point by p(1 - p) from rollouts of its own."""
    # It needs PyTorch and Ray, which the other methods do not.
    from syllabus.curricula import Learnability
    from syllabus.task_space import DiscreteTaskSpace

    grid, random = run.task.grid, np.random.default_rng([run.seed, 1])

    class Evaluator:
        """Syllabus's own evaluators take only PyTorch models."""

        def evaluate_agent(self, episodes: int, verbose: bool = False) -> tuple[Any, ...]:
            starts = [(p, int(random.integers(*TRAINING_SEEDS))) for p in grid * episodes]
            wins, steps = run.play(starts, random)
            run.cost["evaluation"] += steps
            rates = np.reshape(wins, (episodes, len(grid))).mean(axis=0)
            return None, rates, rates, None

    curriculum = Learnability(Evaluator(), DiscreteTaskSpace(len(grid)), sampling="dist")

    def evaluate_if_due() -> None:
        if run.cost["training"] % SYLLABUS_INTERVAL == 0:
            curriculum.eval_and_update(SYLLABUS_EPISODES_A_POINT)

    def choose() -> Values:
        # Its `sample` compares this array with a list, which NumPy 2 refuses.
        return grid[random.choice(len(grid), p=curriculum._sample_distribution())]

    run.train(lanes(run, choose), evaluate_if_due)


def rigged(run: Run) -> None:
    task, network, random = run.task, run.learner.network, np.random.default_rng([run.seed, 1])
    with rigline.serve(config=SERVER_CONFIG) as rig:
        curriculum = rig.curriculum(
            "bench",
            f"gym:{task.gym_id}",
            parameters=task.parameters,
            success="terminated",
            seed=run.seed,
        )
        mode = AutoresetMode.SAME_STEP
        with curriculum.make_vec(LANES, autoreset_mode=mode, on_fault="raise") as envs:

            def end_epoch_if_due() -> None:
                run.cost["replay"] = envs.replayed_steps
                if run.cost["training"] % STEPS_AN_EPOCH == 0:
                    report = curriculum.end_epoch(
                        lambda x: network.sample(network.codes(x), random)
                    )
                    run.cost["rigger"] += report.steps

            run.train(envs, end_epoch_if_due)
            run.cost["replay"] = envs.replayed_steps


METHODS = {"target": target, "uniform": uniform, "syllabus": syllabus, "rigline": rigged}
