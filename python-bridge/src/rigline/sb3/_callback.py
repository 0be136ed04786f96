"""Ends a curriculum's epochs as a model learns."""

from __future__ import annotations

import warnings
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from rigline._arguments import integer
from rigline._client.curriculum import Curriculum
from rigline._client.demonstrations import Demonstration
from rigline._client.policies import Model
from rigline._client.report import Report
from rigline._client.round import Round
from rigline._errors import RiglineError
from rigline._trainers.callbacks import check_round_options, round_figures
from rigline.sb3 import _checkpoints
from rigline.sb3._export import export_faithfully
from rigline.sb3._imitation import Imitation, check_can_imitate
from rigline.sb3._policy import PythonPolicy
from rigline.sb3._vec_env import VecEnv
from rigline.sb3._wrapped import training_env


class CurriculumCallback(BaseCallback):
    """Runs a round of the rigger when learning starts, and then at intervals.

    A round waits for the end of a rollout and of its update. `reports` keeps each round's report.
    A model that cannot be exported plays the rounds from this process, which is slower.

    Args:
        curriculum: The curriculum whose epochs to end.
        every: The timesteps between rounds.
        imitate: Passes the curriculum's wins to `imitate` after each round, for as long as the
            model loses most of its episodes with no lesson.
        resume: Whether a loaded model takes the curriculum back to where it was at `model.save`.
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
        imitate: bool = False,
        resume: bool = True,
        env: Any = None,
        verbose: int = 0,
        **options: Any,
    ) -> None:
        super().__init__(verbose)
        check_round_options(curriculum, options)
        self.curriculum = curriculum
        self.every = integer("every", every, high=2**63)
        self.reports: list[Report] = []
        self._env, self._options, self._resumes = env, options, resume
        # The model's own count of steps may start again at each call of `learn`.
        self._position = _checkpoints.Position(steps=0, due=0, unimitated=0)
        self._imitation = Imitation(curriculum, self.every, env) if imitate else None
        self._running: Round | None = None
        self._due_after_round = 0
        self._exports = True

    @property
    def wins(self) -> list[Demonstration]:
        """The wins that `imitate=True` has used, one for each task."""
        return list(self._imitation.wins.values()) if self._imitation else []

    def _on_training_start(self) -> None:
        if self._imitation:
            check_can_imitate(self.model)
        if self._resumes and (saved := _checkpoints.resume(self.model, self.curriculum)):
            self._position = saved
            saved["due"] = min(saved["due"], saved["steps"] + self.every)
            if self._imitation:
                since = saved["unimitated"]
                self._imitation = Imitation(self.curriculum, self.every, self._env, since)
        # A copy, so that a model which this callback trained before keeps its own position.
        self._position = _checkpoints.Position(self._position)
        self._position.note_epoch(self.curriculum)
        _checkpoints.attach(self.model, self.curriculum, self._position)

    def _on_rollout_start(self) -> None:
        position = self._position
        if self._running is not None and self._running.done():
            self._finish_round()
        if self._running is None and position["steps"] >= position["due"]:
            self._start_round()
        if self._latest_epoch_of_lanes() > position["epoch"]:
            position.note_epoch(self.curriculum)
        if self._imitation:
            self._imitation.before_rollout(self.model)
            position["unimitated"] = self._imitation.since
            self.logger.record("rigline/imitated_wins", len(self._imitation.wins))

    def _on_step(self) -> bool:
        self._position["steps"] += self.training_env.num_envs
        return True

    def _on_rollout_end(self) -> None:
        if isinstance(env := self.training_env.unwrapped, VecEnv):
            self.logger.record("rigline/replayed_steps", env.replayed_steps)
            self.logger.record("rigline/skipped_steps", env.skipped_steps)
            self.logger.record("rigline/faults", env.faults)

    def _on_training_end(self) -> None:
        if self._finish_round():
            self.logger.dump(self.model.num_timesteps)

    def _start_round(self) -> None:
        self._due_after_round = (self._position["steps"] // self.every + 1) * self.every
        outcome = self.curriculum.end_epoch(self._policy(), **self._options)
        if isinstance(outcome, Round):
            self._running = outcome
            return
        self._record(outcome)
        if self.model.use_sde and not self._exports:
            # The round drew noise for another number of lanes.
            self.model.policy.reset_noise(self.model.n_envs)

    def _finish_round(self) -> bool:
        running, self._running = self._running, None
        if running is not None:
            self._record(running.result())
        return running is not None

    def _policy(self) -> Model | PythonPolicy:
        env = training_env(self.model, self._env)
        if self._exports:
            try:
                return Model(self.curriculum._transport, export_faithfully(self.model, env))
            except RiglineError as error:
                if error.code not in ("invalid_policy", "invalid_argument"):
                    raise
                self._exports = False
                message = f"Rounds will use the model as a Python policy, which is slower. {error}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
        return PythonPolicy(
            self.model,
            env,
            deterministic=bool(self._options.get("deterministic")),
            copies_weights=not self._options.get("wait", True),
        )

    def _latest_epoch_of_lanes(self) -> int:
        """Other code may start an epoch too, with `curriculum.set`."""
        infos = self.training_env.unwrapped.reset_infos
        return int(max(info.get("rigline", {}).get("epoch", 0) for info in infos))

    def _record(self, report: Report) -> None:
        self.reports.append(report)
        # Only now, so that a checkpoint from during a round runs that round again.
        self._position["due"] = self._due_after_round
        self._position.note_epoch(self.curriculum)
        if self._imitation:
            self._imitation.after_round(report)
        steps = sum(each.steps for each in self.reports)
        for name, figure in round_figures(report, steps).items():
            self.logger.record(f"rigline/{name}", figure)
        if self.verbose:
            print(report)
