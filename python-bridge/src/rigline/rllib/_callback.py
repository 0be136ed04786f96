"""Ends a curriculum's epochs as an algorithm trains."""

from __future__ import annotations

import warnings
from typing import Any

from ray.rllib.callbacks.callbacks import RLlibCallback

from rigline._arguments import integer
from rigline._client.curriculum import Curriculum
from rigline._client.report import Report
from rigline._client.rollouts import PolicyLike
from rigline._client.round import Round
from rigline._errors import RiglineError
from rigline._trainers.callbacks import check_round_options, round_figures
from rigline.rllib._export import export_onnx
from rigline.rllib._parts import steps_sampled
from rigline.rllib._policy import as_policy

_EPISODES_AVERAGED = 100


def curriculum_callback(curriculum: Curriculum, every: int, **options: Any) -> type:
    """Makes a callback that runs a round after the first iteration, and then at intervals.

    Args:
        curriculum: The curriculum whose epochs to end.
        every: The timesteps between rounds.
        **options: For `end_epoch`. With `wait=False`, training goes on during a round.

    Returns:
        A class for `config.callbacks`. It logs each round's figures under "rigline".

    Raises:
        RiglineError: `invalid_argument` for an option that `end_epoch` does not take.

    Example:
        >>> config.callbacks(rigline.rllib.curriculum_callback(curriculum, every=20_000))
    """
    check_round_options(curriculum, options)
    every = integer("every", every, high=2**63)

    # RLlib makes its own instances, with no arguments.
    class CurriculumCallback(_Callback):
        def __init__(self) -> None:
            super().__init__(curriculum, every, options)

    return CurriculumCallback


class _Callback(RLlibCallback):
    def __init__(self, curriculum: Curriculum, every: int, options: dict[str, Any]) -> None:
        super().__init__()
        self._curriculum, self._every, self._options = curriculum, every, options
        self._due = self._rigger_steps = 0
        self._running: Round | None = None
        self._figures: dict[str, float] = {}

    def on_episode_start(self, *, episode: Any, metrics_logger: Any, **_: Any) -> None:
        if (epoch := episode.get_infos(0).get("rigline", {}).get("epoch")) is not None:
            metrics_logger.log_value(("rigline", "oldest_epoch"), int(epoch), reduce="min")

    def on_episode_end(self, *, episode: Any, metrics_logger: Any, **_: Any) -> None:
        facts = episode.get_infos(-1).get("rigline", {})
        metrics_logger.log_value(("rigline", "faults"), int("fault" in facts), reduce="sum")
        if "success" in facts or "fault" in facts:
            key, won = ("rigline", "success_rate"), float(facts.get("success", False))
            metrics_logger.log_value(key, won, reduce="mean", window=_EPISODES_AVERAGED)

    def on_train_result(self, *, algorithm: Any, result: dict[str, Any], **_: Any) -> None:
        try:
            self._advance(algorithm)
        except RiglineError as error:
            # Followers still serve the last epoch, so training need not stop for a lost lead.
            if error.code != "unavailable":
                raise
            self._due = 0
            message = f"The epoch did not end, so the next iteration tries again. {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)
        result["rigline"] = dict(self._figures)

    def _advance(self, algorithm: Any) -> None:
        if (running := self._running) is not None:
            if not running.done():
                return
            self._running = None
            self._record(running.result())
        if (now := steps_sampled(algorithm)) >= self._due:
            self._due = (now // self._every + 1) * self._every
            outcome = self._curriculum.end_epoch(self._policy(algorithm), **self._options)
            if isinstance(outcome, Round):
                self._running = outcome
            else:
                self._record(outcome)

    def _policy(self, algorithm: Any) -> PolicyLike:
        """ONNX where it can be, since followers share only its rollouts."""
        try:
            return export_onnx(algorithm)
        except RiglineError as error:
            if error.code != "invalid_policy":
                raise
            return as_policy(algorithm, deterministic=self._options.get("deterministic", False))

    def _record(self, report: Report) -> None:
        self._rigger_steps += report.steps
        self._figures = round_figures(report, self._rigger_steps)
