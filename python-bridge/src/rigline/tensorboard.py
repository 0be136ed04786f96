"""Rigline's figures as TensorBoard scalars. It needs the extra `tensorboard`, and no PyTorch."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping

from rigline._arguments import integer, text
from rigline._client.curriculum import Curriculum
from rigline._client.report import Report
from rigline._client.results import Evaluation
from rigline._closing import Closing
from rigline._errors import invalid
from rigline._experiments.types import ExperimentResult
from rigline._trainers.callbacks import round_figures
from rigline._trainers.extras import needing

with needing("tensorboard"):
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.summary.writer.event_file_writer import EventFileWriter

__all__ = ["Writer"]

_LAST_STEP = 2**63 - 1
_SNAPSHOT_FIGURES = ("success_rate", "mean_score", "mean_steps", "faults")


class Writer(Closing):
    """Writes Rigline's figures as TensorBoard scalars, under tags that start with "rigline/".

    A figure that was not measured is left out. Each call is on disk when it returns.

    Args:
        folder: Where the event file goes. A trainer's own writer may share it.

    Raises:
        RiglineError: `invalid_argument` if the folder cannot be written.

    Example:
        >>> writer = rigline.tensorboard.Writer("runs/poles")
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise invalid(f"Expected a folder's path, got {folder!r:.200}.")
        try:
            self._events = EventFileWriter(os.fspath(folder))
        except OSError as error:
            raise invalid(f"Cannot write in {folder}: {error.strerror}.") from None
        self._is_open = True
        self._rigger_steps = 0
        self._epochs_written: dict[str, int] = {}

    def add_report(self, report: Report, step: int | None = None) -> None:
        """Writes a round's figures, under the tags that the trainers' callbacks use.

        Args:
            report: What `end_epoch` returned.
            step: The trainer's own count. By default, the epoch that the round started.

        Raises:
            RiglineError: `invalid_argument` for a bad argument, or if the writer is closed.

        Example:
            >>> writer.add_report(curriculum.end_epoch("random"), step=10_000)
        """
        _require(report, Report)
        step = report.epoch if step is None else _checked_step(step)
        self._rigger_steps += report.steps
        figures = {
            **round_figures(report, self._rigger_steps),
            **_bounds("held_out_success_rate", report.held_out),
            "held_out_faults": report.held_out.faults if report.held_out else None,
            "unaided_faults": report.diagnosis.baseline.faults,
            "round_tokens": report.tokens,
            "plain_share": report.mix.plain_share if report.mix else None,
        }
        self._write("rigline", figures, step)

    def add_curriculum(self, curriculum: Curriculum) -> None:
        """Writes every stored round that an earlier call has not written, by epoch.

        Args:
            curriculum: The curriculum whose rounds to write.

        Raises:
            RiglineError: `invalid_argument` for a bad argument, or if the writer is closed.

        Example:
            >>> writer.add_curriculum(curriculum)
        """
        _require(curriculum, Curriculum)
        for epoch in range(self._epochs_written.get(curriculum.name, 0), curriculum.epoch):
            if report := curriculum.report(epoch + 1):
                self.add_report(report)
            self._epochs_written[curriculum.name] = epoch + 1

    def add_evaluation(self, name: str, evaluation: Evaluation, step: int) -> None:
        """Writes an evaluation's figures under "rigline/NAME/".

        Args:
            name: The NAME in the tags.
            evaluation: What `Client.evaluate` returned.
            step: The trainer's own count.

        Raises:
            RiglineError: `invalid_argument` for a bad argument, or if the writer is closed.

        Example:
            >>> writer.add_evaluation("test", rig.evaluate("cartpole", "random"), step=0)
        """
        _require(evaluation, Evaluation)
        figures = {
            "success_rate": evaluation.success_rate,
            **_bounds("success_rate", evaluation),
            "mean_score": evaluation.mean_score,
            "mean_return": evaluation.mean_return,
            "mean_steps": evaluation.mean_steps,
            "faults": evaluation.faults,
        }
        self._write(f"rigline/{text('name', name)}", figures, _checked_step(step))

    def add_experiment(self, result: ExperimentResult) -> None:
        """Writes each snapshot's figures under "rigline/RUN/VIEW/", by the train tasks seen.

        Args:
            result: What `Client.experiment` returned.

        Raises:
            RiglineError: `invalid_argument` for a bad argument, or if the writer is closed.

        Example:
            >>> writer.add_experiment(rig.experiment("cartpole", agent="random"))
        """
        _require(result, ExperimentResult)
        for run in result.runs.values():
            for view, snapshots in run.metrics["snapshots"].items():
                for snapshot in snapshots:
                    figures = {name: snapshot[name] for name in _SNAPSHOT_FIGURES}
                    self._write(f"rigline/{run.name}/{view}", figures, snapshot["train_tasks_seen"])

    def close(self) -> None:
        """Closes the event file.

        Example:
            >>> writer.close()
        """
        if self._is_open:
            self._is_open = False
            self._events.close()

    def _write(self, prefix: str, figures: Mapping[str, float | None], step: int) -> None:
        if not self._is_open:
            raise invalid("This writer is closed.")
        values = [
            Summary.Value(tag=f"{prefix}/{name}", simple_value=figure)
            for name, figure in figures.items()
            if figure is not None
        ]
        event = Event(wall_time=time.time(), step=step, summary=Summary(value=values))
        self._events.add_event(event)
        self._events.flush()


def _bounds(name: str, evaluation: Evaluation | None) -> dict[str, float]:
    if evaluation is None or evaluation.interval is None:
        return {}
    low, high = evaluation.interval
    return {f"{name}_low": low, f"{name}_high": high}


def _checked_step(step: int) -> int:
    return integer("step", step, low=0, high=_LAST_STEP)


def _require(value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise invalid(f"Expected a rigline.{kind.__name__}, got {value!r:.200}.")
