"""Teaches a model a curriculum's wins."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import unwrap_vec_normalize

from rigline._arguments import optional_integer
from rigline._client.curriculum import Curriculum
from rigline._client.demonstrations import Demonstration
from rigline._client.report import Report
from rigline._errors import invalid
from rigline.sb3._cloning import clone, cloning_samples
from rigline.sb3._replay_buffer import add_to_buffer
from rigline.sb3._trajectories import trajectories
from rigline.sb3._wrapped import training_env

#: From this rate on, the policy's own episodes teach it more than the wins of a search would.
MAX_SUCCESS_RATE = 0.5
#: The transitions of wins that a buffer gets for each one that the learner plays.
BUFFER_RATIO = 0.25


def imitate(
    model: BaseAlgorithm,
    wins: Iterable[Demonstration],
    *,
    samples: int | None = None,
    env: Any = None,
) -> None:
    """Clones wins into an on-policy model, or adds them to an off-policy model's replay buffer.

    The wins go through the model's `VecEnv` wrappers. Call it before `learn`, or between rollouts.

    Args:
        model: The model, of any algorithm but ARS.
        wins: From `Curriculum.demonstrations`.
        samples: How many of their steps to use, repeats included. By default cloning draws 8,192
            for each win, up to 128,000, and a buffer gets each step once. One call fills at most
            half of a buffer, and takes the wins in the order given.
        env: As for `export_onnx`.

    Raises:
        RiglineError: `invalid_argument` for ARS, or `invalid_policy` if a `VecEnv` wrapper changes
            actions or cannot be copied.

    Example:
        >>> rigline.sb3.imitate(model, curriculum.demonstrations())
    """
    env, wins = training_env(model, env), list(wins)
    samples = optional_integer("samples", samples)
    check_can_imitate(model)
    if stray := [win for win in wins if not isinstance(win, Demonstration)]:
        raise invalid(f"Expected wins from curriculum.demonstrations(), got {stray[0]!r:.200}.")
    if not wins:
        return
    if isinstance(model, OnPolicyAlgorithm):
        clone(model, list(trajectories(model, env, wins)), samples or cloning_samples(len(wins)))
    else:
        # A buffer holds what VecNormalize is given, and normalises it when it is sampled.
        normaliser = unwrap_vec_normalize(env)
        stored = trajectories(model, env if normaliser is None else normaliser.venv, wins)
        add_to_buffer(model.replay_buffer, stored, samples or sum(map(len, wins)))


def check_can_imitate(model: Any) -> None:
    if not isinstance(model, OnPolicyAlgorithm | OffPolicyAlgorithm):
        raise invalid(
            f"{type(model).__name__} cannot imitate wins, because it has neither a replay buffer "
            "nor a distribution over actions. Train it without imitation."
        )


class Imitation:
    """Decides after each round what the callback's model imitates."""

    def __init__(self, curriculum: Curriculum, every: int, env: Any, since: int = 0) -> None:
        self._curriculum, self._every, self._env = curriculum, every, env
        #: Wins that were first known in this epoch, or later, have not been imitated.
        self.since = since
        self.wins: dict[str | int, Demonstration] = {}
        self._has_fetched = False
        self._report: Report | None = None

    def after_round(self, report: Report) -> None:
        rate = report.mix.fresh_success_rate if report.mix else None
        rate = report.diagnosis.baseline.success_rate if rate is None else rate
        self._report = report if (rate or 0) < MAX_SUCCESS_RATE else None

    def before_rollout(self, model: Any) -> None:
        if self._report is None or _awaits_statistics(model):
            return
        epoch, self._report = self._report.epoch, None
        fetched = self._curriculum.demonstrations(since=self.since if self._has_fetched else 0)
        self.wins |= {win.task or win.seed: win for win in fetched}
        new = [win for win in self.wins.values() if win.epoch >= self.since]
        old = [win for win in self.wins.values() if win.epoch < self.since]
        self.since, self._has_fetched = epoch + 1, True
        if isinstance(model, OffPolicyAlgorithm):
            # Added only once, they would soon be rare in the buffer, and then be overwritten.
            share = round(BUFFER_RATIO * min(self._every, model.buffer_size))
            order = np.random.default_rng(epoch).permutation(len(old))
            wins = [*new, *(old[index] for index in order)]
            imitate(model, wins, samples=max(1, share, sum(map(len, new))), env=self._env)
        elif new:
            imitate(model, new + old, samples=cloning_samples(len(new)), env=self._env)


def _awaits_statistics(model: Any) -> bool:
    """Until the first rollout, VecNormalize scales observations quite unlike it will later."""
    normaliser = model.get_vec_normalize_env()
    is_adapting = normaliser is not None and normaliser.training and normaliser.norm_obs
    return is_adapting and isinstance(model, OnPolicyAlgorithm) and model.num_timesteps == 0
