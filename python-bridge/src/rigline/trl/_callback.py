"""Ends a curriculum's epochs while TRL trains."""

from __future__ import annotations

from typing import Any

from transformers import TrainerCallback

from rigline._arguments import integer
from rigline._client.curriculum import Curriculum
from rigline._client.report import Report
from rigline._client.rollouts import PolicyLike
from rigline._errors import RiglineError, invalid
from rigline._trainers.callbacks import check_round_options, round_figures
from rigline.trl._environments import Environments, gather
from rigline.trl._policy import ModelPolicy
from rigline.trl._questions import Questions


class EpochCallback(TrainerCallback):
    """Runs rounds of the rigger while TRL trains, except at the last step.

    The main process runs a round while the others wait. All keep its report in `reports`.

    Args:
        environments: The `Environments` of a curriculum, or its `Questions`.
        every: The optimiser steps between rounds.
        policy: The policy for rounds. By default it is the model under training, and with
            `Questions` there is none, so a round generates nothing.
        **end_epoch: For `end_epoch`, except `wait=False`.

    Raises:
        RiglineError: `invalid_argument` for a model that FSDP or ZeRO-3 shards, with no `policy`.

    Example:
        >>> trainer.add_callback(rigline.trl.EpochCallback(environments, every=50))
    """

    def __init__(
        self,
        environments: Environments | Questions,
        *,
        every: int,
        policy: PolicyLike | None = None,
        **end_epoch: Any,
    ) -> None:
        curriculum = getattr(environments, "_source", None)
        if not isinstance(curriculum, Curriculum):
            raise invalid("EpochCallback needs the Environments or Questions of a curriculum.")
        check_round_options(curriculum, end_epoch)
        if not end_epoch.get("wait", True):
            raise invalid("EpochCallback waits for each round, so leave out wait=False.")
        self.reports: list[Report] = []
        self._environments = environments
        self._curriculum = curriculum
        self._every = integer("every", every)
        self._policy = policy
        self._options = end_epoch

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        from accelerate.state import AcceleratorState

        accelerator = AcceleratorState()
        is_sharded = getattr(accelerator, "fsdp_plugin", None) is not None or (
            getattr(accelerator.deepspeed_plugin, "zero_stage", None) == 3
        )
        if is_sharded and self._policy is None and isinstance(self._environments, Environments):
            raise invalid(
                "One process cannot play a model that FSDP or ZeRO-3 has sharded. Give "
                "EpochCallback a policy=, such as rigline.LLMAgent(model, url, cache=False)."
            )

    def on_step_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        if state.global_step % self._every != 0 or control.should_training_stop:
            return
        outcome: Report | str | None = None
        try:
            if state.is_world_process_zero:
                outcome = self._run_round(parts["model"], parts["processing_class"], args)
        except Exception as error:
            gather(f"{type(error).__name__}: {error}")
            raise
        report = gather(outcome)[0]
        if not isinstance(report, Report):
            raise RiglineError("cancelled", f"The round failed in the main process. {report}")
        self.reports.append(report)
        figures = round_figures(report, sum(each.steps for each in self.reports))
        # The log's epoch is that of the batch's own episodes.
        del figures["epoch"]
        self._environments._to_log = figures

    def _run_round(self, model: Any, tokenizer: Any, config: Any) -> Report:
        policy = self._policy
        if policy is None and isinstance(self._environments, Environments):
            policy = ModelPolicy(self._environments, model, tokenizer, config)
        was_training = model.training
        model.eval()
        try:
            report: Report = self._curriculum.end_epoch(policy, **self._options)
            return report
        finally:
            model.train(was_training)
