"""Ends a curriculum's epochs as a model learns."""

from __future__ import annotations

from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from rigline._arguments import integer
from rigline._client.curriculum import Curriculum
from rigline._client.report import Report
from rigline._client.round import Round
from rigline._trainers.callbacks import check_round_options, round_figures
from rigline.sb3._export import export_onnx
from rigline.sb3._vec_env import VecEnv


class CurriculumCallback(BaseCallback):
    """Runs a round of the rigger when learning starts, and then at intervals.

    A round waits for the end of a rollout and of its update. `reports` keeps each round's report.

    Args:
        curriculum: The curriculum whose epochs to end.
        every: The timesteps between rounds.
        env: For `export_onnx`.
        verbose: 1 prints each report.
        **options: For `end_epoch`. With `wait=False`, learning goes on during a round.

    Raises:
        RiglineError: `invalid_argument` for an option that `end_epoch` does not take.

    Example:
        >>> model.learn(200_000, callback=rigline.sb3.CurriculumCallback(curriculum, every=20_000))
    """

    def __init__(
        self,
        curriculum: Curriculum,
        every: int,
        *,
        env: Any = None,
        verbose: int = 0,
        **options: Any,
    ) -> None:
        super().__init__(verbose)
        check_round_options(curriculum, options)
        self.curriculum = curriculum
        self.every = integer("every", every, high=2**63)
        self.reports: list[Report] = []
        self._env, self._options = env, options
        # The model's own count may start again at each call of `learn`.
        self._steps = self._due = 0
        self._running: Round | None = None

    def _on_rollout_start(self) -> None:
        if self._running is not None and self._running.done():
            self._finish_round()
        if self._running is None and self._steps >= self._due:
            self._due = (self._steps // self.every + 1) * self.every
            policy = export_onnx(self.model, env=self._env)
            outcome = self.curriculum.end_epoch(policy, **self._options)
            if isinstance(outcome, Round):
                self._running = outcome
            else:
                self._record(outcome)

    def _on_step(self) -> bool:
        self._steps += self.training_env.num_envs
        return True

    def _on_training_end(self) -> None:
        if self._finish_round():
            self.logger.dump(self.model.num_timesteps)

    def _finish_round(self) -> bool:
        running, self._running = self._running, None
        if running is not None:
            self._record(running.result())
        return running is not None

    def _on_rollout_end(self) -> None:
        if isinstance(env := self.training_env.unwrapped, VecEnv):
            self.logger.record("rigline/replayed_steps", env.replayed_steps)
            self.logger.record("rigline/skipped_steps", env.skipped_steps)
            self.logger.record("rigline/faults", env.faults)

    def _record(self, report: Report) -> None:
        self.reports.append(report)
        steps = sum(each.steps for each in self.reports)
        for name, figure in round_figures(report, steps).items():
            self.logger.record(f"rigline/{name}", figure)
        if self.verbose:
            print(report)
