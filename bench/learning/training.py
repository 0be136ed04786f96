"""One learner on one task, and the count of every environment step that it costs."""

from collections import Counter
from dataclasses import asdict
from statistics import mean
from typing import Any

from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode

import rigline

from . import schedule
from .curve import Curve
from .learner import LANES, Learner
from .level_replay import LevelReplay
from .tasks import Task


class Training:
    def __init__(
        self, rig: rigline.Client, name: str, task: Task, seed: int, budget: int, real: bool
    ) -> None:
        self.rig, self.source, self.seed, self.budget = rig, task.source(real), seed, budget
        self._name = name
        described = rig.describe(self.source["env"], env_kwargs=self.source["env_kwargs"])
        assert isinstance(described.action_space, Discrete)
        actions = int(described.action_space.n)
        self.learner = Learner(
            described.observation_space, actions, task.discount, seed, task.largest_reward
        )
        self.cost: Counter[str] = Counter()
        self.curve = Curve(task, budget)
        self.rounds: list[dict[str, Any]] = []
        self.witnesses: int | None = None
        self._epoch_ends = 0

    @property
    def steps(self) -> int:
        return self.cost.total()

    @property
    def round_budget(self) -> int:
        return schedule.round_budget(self.budget, self.steps, self.cost["search"])

    def curriculum(self, **settings: Any) -> rigline.Curriculum:
        settings = schedule.CURRICULUM | settings
        return self.rig.curriculum(self._name, **self.source, seed=self.seed, **settings)

    def end_epoch(self, curriculum: rigline.Curriculum, max_steps: int) -> None:
        report = curriculum.end_epoch(self.learner.network.to_onnx(), max_steps=max_steps)
        self.cost.update(asdict(report.cost))
        self._epoch_ends = self.steps + schedule.STEPS_AN_EPOCH
        lessons = report.accepted + report.on_trial
        self.rounds.append(
            {
                "steps": self.steps,
                "cost": report.steps,
                "baseline": report.diagnosis.baseline.success_rate,
                "accepted": len(report.accepted),
                "on_trial": len(report.on_trial),
                "actions_left": mean([len(each.witness or ()) for each in lessons] or [0]),
                "rejected": len(report.rejected),
                "kept": sum(candidate.kept for candidate in report.accepted),
                "harder": sum(candidate.direction == "harder" for candidate in report.accepted),
                **(asdict(report.mix) if report.mix else {}),
            }
        )

    def train(self, curriculum: rigline.Curriculum | None = None, *, rigged: bool = False) -> None:
        """Spends the rest of the budget on a curriculum's lanes, or else on plain ones."""
        lanes: dict[str, Any] = {"num_envs": LANES, "autoreset_mode": AutoresetMode.SAME_STEP}
        lanes["on_fault"] = "raise"
        envs = (
            curriculum.make_vec(**lanes)
            if curriculum
            else self.rig.make_vec(**self.source, **lanes)
        )
        with envs:
            observations, _ = envs.reset(seed=2_000_000 + LANES * self.seed)
            self._run(envs, observations, curriculum if rigged else None)

    def train_with_level_replay(self) -> None:
        with self.rig.make_vec(
            **self.source, num_envs=LANES, autoreset_mode=AutoresetMode.DISABLED, on_fault="raise"
        ) as envs:
            replay = LevelReplay(envs, self.seed)
            self._run(envs, replay.reset(), replay=replay)

    def _run(
        self,
        envs: rigline.VectorEnv,
        observations: Any,
        rigged: rigline.Curriculum | None = None,
        replay: LevelReplay | None = None,
    ) -> None:
        def is_spent(played: int) -> bool:
            self.cost["stage_replay"] = envs.replayed_steps
            return self.steps + played >= self.budget

        codes = self.learner.network.codes(observations)
        while not is_spent(0):
            rollout = self.learner.collect(replay or envs, codes, is_spent)
            advantages = self.learner.update(rollout)
            codes = rollout.codes[-1]
            self.cost["training"] += rollout.actions.size
            if replay:
                replay.score(advantages, rollout.ended)
            self.curve.extend(self.steps, self.learner.network)
            is_due = self.steps >= self._epoch_ends
            if rigged and is_due and (steps := self.round_budget):
                self.end_epoch(rigged, steps)
