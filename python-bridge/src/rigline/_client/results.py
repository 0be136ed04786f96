"""What the server's answers become."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gymnasium import Space

from rigline._wire.space_codec import decode_space
from rigline._wire.tagged_json import loads

_MOST_SEEDS_LISTED = 10_000


@dataclass(frozen=True)
class Description:
    """What an environment says about itself. None stands for "it has none"."""

    name: str
    observation_space: Space[Any]
    action_space: Space[Any]
    step_limit: int | None
    metadata: dict[str, Any]
    success: str | dict[str, Any] | None
    render_mode: str | None
    has_state_view: bool


@dataclass(frozen=True)
class Task:
    """A named task."""

    id: str
    attributes: dict[str, Any]


@dataclass(frozen=True)
class Replay:
    """A recorded episode, run again. `difference` says where it first left the record."""

    identical: bool
    difference: str | None
    trace: dict[str, Any]


@dataclass(frozen=True)
class ModelUsage:
    """What calls to language models used. `cost` is None where a model has no prices."""

    calls: int
    cache_hits: int
    input_tokens: int
    cached_input_tokens: int
    output_tokens: int
    cost: float | None

    @property
    def tokens(self) -> int:
        """Input and output together. The cached input is part of the input."""
        return self.input_tokens + self.output_tokens

    @classmethod
    def from_message(cls, message: Any) -> ModelUsage:
        return cls(
            calls=message.calls,
            cache_hits=message.cache_hits,
            input_tokens=message.input_tokens,
            cached_input_tokens=message.cached_input_tokens,
            output_tokens=message.output_tokens,
            cost=optional(message, "cost"),
        )


@dataclass(frozen=True)
class Evaluation:
    """A policy's score. A faulted episode counts as not won, and also in `faults`."""

    success_rate: float | None
    interval: tuple[float, float] | None
    mean_steps: float | None
    faults: int
    episodes: int
    successes: int
    mean_return: float | None
    steps: int
    replayed_steps: int
    fault_causes: list[str]
    notes: list[str]
    mean_score: float | None = field(default=None, kw_only=True)
    usage: ModelUsage | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Lesson:
    """Tasks, a wrapper set and a weight. With no seeds and no tasks, it draws fresh ones."""

    wrappers: list[dict[str, Any]]
    wrapper_set: str
    seeds: Sequence[int] | None
    tasks: list[str] | dict[str, Any] | None
    weight: float


@dataclass(frozen=True)
class LessonEvaluation(Lesson, Evaluation):
    """A lesson, and the policy's score on it."""


@dataclass(frozen=True)
class CurriculumEvaluation:
    """A score for each lesson. The figures at this level are those of `held_out`."""

    success_rate: float | None
    interval: tuple[float, float] | None
    mean_steps: float | None
    faults: int
    epoch: int
    lessons: list[LessonEvaluation]
    held_out: Evaluation | None
    mean_score: float | None = field(default=None, kw_only=True)
    usage: ModelUsage | None = field(default=None, kw_only=True)


def optional(message: Any, name: str) -> Any:
    return getattr(message, name) if message.HasField(name) else None


def read_usage(message: Any) -> ModelUsage | None:
    return ModelUsage.from_message(message.usage) if message.HasField("usage") else None


def show_warning(message: Any) -> None:
    """From one place, so that Python shows each text once."""
    if message.warning:
        warnings.warn(message.warning, RuntimeWarning, stacklevel=1)


def read_description(message: Any, unpickle: bool) -> Description:
    show_warning(message)
    return Description(
        name=message.name,
        observation_space=decode_space(message.observation_space),
        action_space=decode_space(message.action_space),
        step_limit=message.step_limit or None,
        metadata=loads(message.metadata_json or "{}", unpickle=unpickle),
        success=loads(message.success_json or "null"),
        render_mode=message.render_mode or None,
        has_state_view=message.has_state_view,
    )


def read_evaluation(message: Any) -> Evaluation:
    show_warning(message)
    has_interval = message.HasField("interval_low")
    return Evaluation(
        success_rate=optional(message, "success_rate"),
        interval=(message.interval_low, message.interval_high) if has_interval else None,
        mean_steps=optional(message, "mean_steps"),
        faults=message.faults,
        episodes=message.episodes,
        successes=message.successes,
        mean_return=optional(message, "mean_return"),
        steps=message.steps,
        replayed_steps=message.replayed_steps,
        fault_causes=list(message.fault_causes),
        notes=list(message.notes),
        mean_score=optional(message, "mean_score"),
        usage=read_usage(message),
    )


def read_held_out(message: Any) -> Evaluation | None:
    return read_evaluation(message.held_out) if message.HasField("held_out") else None


def read_lesson(message: Any) -> Lesson:
    selection = message.tasks
    return Lesson(
        wrappers=loads(message.wrappers.json or "[]"),
        wrapper_set=message.wrapper_set,
        seeds=_read_seeds(selection.seeds),
        tasks=list(selection.ids) or loads(selection.filter_json or "null"),
        weight=message.weight if message.HasField("weight") else 1.0,
    )


def _read_seeds(runs: Any) -> Sequence[int] | None:
    if len(runs) == 1 and runs[0].last - runs[0].first >= _MOST_SEEDS_LISTED:
        return range(runs[0].first, runs[0].last + 1)
    return [seed for run in runs for seed in range(run.first, run.last + 1)] or None


def read_curriculum_evaluation(message: Any) -> CurriculumEvaluation:
    held_out = read_held_out(message)
    return CurriculumEvaluation(
        success_rate=held_out.success_rate if held_out else None,
        interval=held_out.interval if held_out else None,
        mean_steps=held_out.mean_steps if held_out else None,
        faults=held_out.faults if held_out else 0,
        epoch=message.epoch,
        lessons=[
            LessonEvaluation(**vars(read_lesson(lesson)), **vars(read_evaluation(evaluation)))
            for lesson, evaluation in zip(message.lessons, message.evaluations, strict=True)
        ],
        held_out=held_out,
        mean_score=held_out.mean_score if held_out else None,
        usage=read_usage(message),
    )
