"""The report of one round of the rigger."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from rigline._client.display import paragraphs, percent, table
from rigline._client.parameters import read_parameters
from rigline._client.results import (
    Evaluation,
    ModelUsage,
    read_evaluation,
    read_fields,
    read_held_out,
    read_interval,
)
from rigline._wire.messages import pb
from rigline._wire.tagged_json import loads

_REASONS_SHOWN = 3


@dataclass(frozen=True)
class Finding:
    """Something that the policy was seen to do.

    Attributes:
        kind: Such as "never_succeeds", "loops" or "stops_early".
        tasks: How many of the observed tasks it holds for.
        text: The finding as a sentence.
    """

    kind: str
    tasks: int
    text: str


@dataclass(frozen=True)
class Citation:
    """The `action` at a `step` of an `episode` that the designer saw. Both count from 1."""

    episode: int
    step: int
    action: Any


@dataclass(frozen=True)
class Flaw:
    """A designer's diagnosis of one task.

    Attributes:
        text: The diagnosis.
        task, seed: The task's id, or None, and its seed.
        citations: The steps that show it.
        kind: The kind of its finding, or None for a model's opinion.
    """

    text: str
    task: str | None
    seed: int
    citations: list[Citation]
    kind: str | None = None


class Diagnosis(str):
    """A few sentences for a person, with the facts behind them as attributes.

    Attributes:
        findings: What the policy does across tasks.
        flaws: The designer's diagnoses of single tasks.
        notes: Such as a spent budget, or a search that found no win.
        baseline: The policy's score on the round's training tasks, with no lesson.
        action_noise: The chance of a random action in validation, for a deterministic policy.
    """

    findings: list[Finding]
    flaws: list[Flaw]
    notes: list[str]
    baseline: Evaluation
    action_noise: float

    @property
    def kinds(self) -> list[str]:
        """The `kind` of each finding."""
        return [finding.kind for finding in self.findings]


@dataclass(frozen=True)
class Candidate:
    """A lesson that the rigger proposed.

    Attributes:
        wrappers, wrapper_set: The whole set, the curriculum's own wrappers first, and its hash.
        task, seed: The task's id, or None, and its seed.
        success_rate, interval: The policy's rate and its 95% interval, or None with no verdict.
        baseline_success_rate: The rate of `end_epoch`'s `baseline`, or None.
        rollouts, faults: The rollouts that gave the rate, and those that faulted.
        witness: Actions that were seen to win it, or None.
        reason: Why it was accepted or rejected.
        assisted: Whether it hints or rewrites actions.
        direction: "easier", "harder", or None if its designer did not say.
        on_fresh_tasks: Whether its lesson draws fresh training tasks.
        kept: Whether it stays from the last epoch. Its figures are then the trainer's.
        weight: Its share of the new epoch's episodes, or None.
        parameters: Its values of the curriculum's parameters by name, or None if it has none.
    """

    wrappers: list[dict[str, Any]]
    wrapper_set: str
    task: str | None
    seed: int
    success_rate: float | None
    baseline_success_rate: float | None
    rollouts: int
    witness: list[Any] | None
    reason: str
    assisted: bool = False
    interval: tuple[float, float] | None = None
    faults: int = 0
    direction: str | None = None
    on_fresh_tasks: bool = False
    kept: bool = False
    weight: float | None = None
    parameters: dict[str, Any] | None = None


@dataclass(frozen=True)
class Mix:
    """How the new epoch's episodes are shared out.

    Attributes:
        plain_share: The share of fresh tasks with no lesson.
        training_episodes: The trainer's episodes that the round read.
        fresh_success_rate: The trainer's rate on fresh tasks with no lesson, or None.
    """

    plain_share: float
    training_episodes: int
    fresh_success_rate: float | None


@dataclass(frozen=True)
class Cost:
    """A round's environment steps.

    Attributes:
        observe, search, validate, held_out: The steps of each phase, replays included.
        skipped: The steps that snapshots saved, which are in none of the others.
    """

    observe: int
    search: int
    validate: int
    held_out: int
    skipped: int = 0


@dataclass(frozen=True)
class Report:
    """What one round of the rigger found. `print` gives a summary, and a notebook shows tables.

    Attributes:
        epoch: The epoch that the round started.
        diagnosis: What the policy does wrong.
        held_out: An evaluation on held-out tasks, which steers nothing, or None.
        accepted, rejected: The candidates that became lessons, and those that did not.
        on_trial: Candidates that are lessons too, for the trainer's episodes to judge.
        cost: The environment steps of each phase.
        usage: What calls to language models used.
        mix: How the new epoch's episodes are shared out.
    """

    epoch: int
    diagnosis: Diagnosis
    held_out: Evaluation | None
    accepted: list[Candidate]
    rejected: list[Candidate]
    cost: Cost
    usage: ModelUsage
    mix: Mix | None = None
    on_trial: list[Candidate] = field(default_factory=list)

    @property
    def tokens(self) -> int:
        """The input and output tokens of `usage` together."""
        return self.usage.tokens

    @property
    def steps(self) -> int:
        """The total of `cost`, without the skipped steps."""
        return self.cost.observe + self.cost.search + self.cost.validate + self.cost.held_out

    def __str__(self) -> str:
        reasons = Counter(candidate.reason for candidate in self.rejected)
        rejected = [f"Rejected {n}: {reason}" for reason, n in reasons.most_common(_REASONS_SHOWN)]
        return "\n".join(filter(None, [*self._summary(), *rejected]))

    def __repr__(self) -> str:
        return f"<rigline.Report {self._summary()[0]}>"

    def _repr_html_(self) -> str:
        header = ("Task", "Success rate", "Rollouts", "Faults", "Share of episodes", "Reason")
        groups = {"Accepted": self.accepted, "On trial": self.on_trial, "Rejected": self.rejected}
        tables = (table(name, header, [*map(_cells, group)]) for name, group in groups.items())
        return paragraphs(self._summary()) + "".join(tables)

    def _summary(self) -> list[str]:
        tokens = f", {self.tokens:,} tokens" if self.tokens else ""
        on_trial = f"{len(self.on_trial)} on trial, " if self.on_trial else ""
        lines = [
            f"Epoch {self.epoch}: {len(self.accepted)} accepted, {on_trial}"
            f"{len(self.rejected)} rejected, {self.steps:,} steps{tokens}.",
            str(self.diagnosis),
        ]
        if self.held_out and self.held_out.success_rate is not None:
            won, episodes = self.held_out.success_rate, self.held_out.episodes
            faults = f", of which {self.held_out.faults} faulted" if self.held_out.faults else ""
            lines.append(f"Held out: won {won:.0%} of {episodes} episodes{faults}.")
        return lines


def _cells(one: Candidate) -> list[object]:
    share = "" if one.weight is None else f"{one.weight:.1%}"
    rate = percent(one.success_rate, one.interval)
    values = "".join(f", {name}={value!r}" for name, value in (one.parameters or {}).items())
    return [
        (one.task or f"seed {one.seed}") + values,
        rate,
        one.rollouts,
        one.faults,
        share,
        one.reason,
    ]


def read_report(message: pb.Report) -> Report:
    return Report(
        epoch=message.epoch,
        diagnosis=_read_diagnosis(message.diagnosis),
        held_out=read_held_out(message),
        accepted=[_read_candidate(candidate) for candidate in message.accepted],
        rejected=[_read_candidate(candidate) for candidate in message.rejected],
        cost=read_fields(Cost, message.cost),
        usage=read_fields(ModelUsage, message.usage),
        mix=read_fields(Mix, message.mix) if message.HasField("mix") else None,
        on_trial=[_read_candidate(candidate) for candidate in message.on_trial],
    )


def _read_diagnosis(message: pb.Diagnosis) -> Diagnosis:
    diagnosis = Diagnosis(message.summary)
    diagnosis.findings = [read_fields(Finding, finding) for finding in message.findings]
    diagnosis.flaws = [_read_flaw(flaw) for flaw in message.flaws]
    diagnosis.notes = list(message.notes)
    diagnosis.baseline = read_evaluation(message.baseline)
    diagnosis.action_noise = message.action_noise
    return diagnosis


def _read_flaw(message: pb.Flaw) -> Flaw:
    citations = [Citation(c.episode, c.step, loads(c.action_json)) for c in message.citations]
    return read_fields(Flaw, message, citations=citations)


def _read_candidate(message: pb.Candidate) -> Candidate:
    return read_fields(
        Candidate,
        message,
        wrappers=loads(message.wrappers_json or "[]"),
        witness=loads(message.witness_json or "null"),
        interval=read_interval(message),
        direction=message.direction or None,
        parameters=read_parameters(message.parameters_json),
    )
