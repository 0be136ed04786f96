"""What the server's answers become."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from rigline._client.display import figure, paragraphs, percent, table
from rigline._client.parameters import read_parameters
from rigline._errors import show_warning
from rigline._wire.messages import pb
from rigline._wire.tagged_json import loads

T = TypeVar("T")

_MAX_SEEDS_LISTED = 10_000
_COLUMNS = ("Success rate", "Episodes", "Faults", "Mean score", "Mean return", "Mean steps")


@dataclass(frozen=True)
class Replay:
    """A recorded episode, played again.

    Attributes:
        identical: Whether it matched the record.
        difference: Where it first differed, or None.
        trace: The new trace.
    """

    identical: bool
    difference: str | None
    trace: dict[str, Any]


@dataclass(frozen=True)
class ModelUsage:
    """What calls to language models used.

    Attributes:
        calls, cache_hits: The calls to models, and the replies that came from Rigline's cache.
        input_tokens, output_tokens: The tokens each way.
        cached_input_tokens: The part of the input that the provider had cached.
        cost: The cost, or None if a model has no prices.
    """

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


@dataclass(frozen=True)
class Evaluation:
    """A policy's score. A faulted episode counts as not won, and also in `faults`.

    Attributes:
        success_rate, interval: The share won and its 95% interval, or None with no verdict.
        episodes, successes, faults: All the episodes, those won, and those that faulted.
        mean_score, mean_return, mean_steps: Means over the episodes, or None if there is none.
        steps, replayed_steps: The policy's steps, and those that Stages replayed.
        fault_causes: Each distinct cause, up to 10.
        notes: What a reader should know about these figures.
        usage: What an LLM agent's calls used, or None.
    """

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

    def __repr__(self) -> str:
        return f"<rigline.Evaluation: {self._summary()}>"

    def _repr_html_(self) -> str:
        faults = [f"Fault: {cause}" for cause in self.fault_causes]
        return table("Evaluation", _COLUMNS, [self._cells()]) + paragraphs([*self.notes, *faults])

    def _summary(self) -> str:
        named = zip(_COLUMNS, self._cells(), strict=True)
        return ", ".join(f"{name.lower()} {cell}" for name, cell in named)

    def _cells(self) -> list[str]:
        means = map(figure, (self.mean_score, self.mean_return, self.mean_steps))
        rate = percent(self.success_rate, self.interval)
        return [rate, f"{self.episodes:,}", f"{self.faults:,}", *means]


@dataclass(frozen=True)
class Lesson:
    """One way to start an episode. With no `seeds` and no `tasks`, it draws fresh tasks.

    Attributes:
        wrappers, wrapper_set: Its wrapper set, and that set's hash.
        seeds: Its seeds, or None.
        tasks: Its task ids or a filter, or None.
        weight: How often it is drawn, relative to the other lessons.
        parameters: Its values of the curriculum's parameters by name, or None if it has none.
    """

    wrappers: list[dict[str, Any]]
    wrapper_set: str
    seeds: Sequence[int] | None
    tasks: list[str] | dict[str, Any] | None
    weight: float
    parameters: dict[str, Any] | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class LessonEvaluation(Lesson, Evaluation):
    """A lesson, and the policy's score on it: the attributes of both."""

    def __repr__(self) -> str:
        return f"<rigline.LessonEvaluation of {self.wrapper_set!r}: {self._summary()}>"


@dataclass(frozen=True)
class CurriculumEvaluation:
    """A policy's score on a curriculum.

    Attributes:
        epoch: The epoch whose lessons were played.
        lessons: Each lesson, with the attributes of an `Evaluation` too.
        held_out: The evaluation on held-out tasks, or None.
        success_rate, interval, mean_score, mean_steps, faults: Those of `held_out`.
        usage: What an LLM agent's calls used, or None.
    """

    success_rate: float | None
    interval: tuple[float, float] | None
    mean_steps: float | None
    faults: int
    epoch: int
    lessons: list[LessonEvaluation]
    held_out: Evaluation | None
    mean_score: float | None = field(default=None, kw_only=True)
    usage: ModelUsage | None = field(default=None, kw_only=True)

    def __repr__(self) -> str:
        held_out = self.held_out._summary() if self.held_out else "not played"
        lessons = f"epoch {self.epoch}, {len(self.lessons)} lessons"
        return f"<rigline.CurriculumEvaluation of {lessons}. Held out: {held_out}>"

    def _repr_html_(self) -> str:
        rows = [["Held out", *self.held_out._cells()]] if self.held_out else []
        rows += [[f"Lesson {one.wrapper_set}", *one._cells()] for one in self.lessons]
        played = filter(None, [self.held_out, *self.lessons])
        causes = dict.fromkeys(f"Fault: {cause}" for one in played for cause in one.fault_causes)
        return table(f"Epoch {self.epoch}", ("Tasks", *_COLUMNS), rows) + paragraphs(causes)


@dataclass(frozen=True)
class Follower:
    """A server that follows a lead.

    Attributes:
        host, address: Its machine, and where it listens there.
        episodes, rollouts: How many it has played since it last joined.
        problems: What it has reported as wrong.
    """

    host: str
    address: str
    episodes: int
    rollouts: int
    problems: list[str]


def read_fields(kind: type[T], message: Any, **given: Any) -> T:
    """Builds a dataclass. Each field that is not `given` is the message's of the same name."""
    names = (each.name for each in fields(kind) if each.name not in given)  # type: ignore[arg-type]
    return kind(**given, **{name: _read_field(message, name) for name in names})


def _read_field(message: Any, name: str) -> Any:
    value = getattr(message, name)
    if not isinstance(value, str | int | float):
        return list(value)
    is_optional = message.DESCRIPTOR.fields_by_name[name].has_presence
    return None if is_optional and not message.HasField(name) else value


def read_interval(message: pb.Evaluation | pb.Candidate) -> tuple[float, float] | None:
    interval = message.interval_low, message.interval_high
    return interval if message.HasField("interval_low") else None


def _read_usage(message: pb.Evaluation | pb.CurriculumEvaluation) -> ModelUsage | None:
    return read_fields(ModelUsage, message.usage) if message.HasField("usage") else None


def read_evaluation(message: pb.Evaluation) -> Evaluation:
    show_warning(message.warning)
    interval, usage = read_interval(message), _read_usage(message)
    return read_fields(Evaluation, message, interval=interval, usage=usage)


def read_held_out(message: pb.Report | pb.CurriculumEvaluation) -> Evaluation | None:
    return read_evaluation(message.held_out) if message.HasField("held_out") else None


def read_lesson(message: pb.Lesson) -> Lesson:
    selection = message.tasks
    return Lesson(
        wrappers=loads(message.wrappers.json or "[]"),
        wrapper_set=message.wrapper_set,
        seeds=_read_seeds(selection.seeds),
        tasks=list(selection.ids) or loads(selection.filter_json or "null"),
        weight=message.weight if message.HasField("weight") else 1.0,
        parameters=read_parameters(message.parameters_json),
    )


def _read_seeds(runs: Sequence[pb.SeedRange]) -> Sequence[int] | None:
    if len(runs) == 1 and runs[0].last - runs[0].first >= _MAX_SEEDS_LISTED:
        return range(runs[0].first, runs[0].last + 1)
    return [seed for run in runs for seed in range(run.first, run.last + 1)] or None


def read_curriculum_evaluation(message: pb.CurriculumEvaluation) -> CurriculumEvaluation:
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
        usage=_read_usage(message),
    )
