"""The report of one round of the rigger."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from rigline._client.results import Evaluation, ModelUsage, optional, read_evaluation, read_held_out
from rigline._wire.tagged_json import loads

_REASONS_SHOWN = 3


@dataclass(frozen=True)
class Finding:
    """Something that the policy does on `tasks` of the tasks observed."""

    kind: str
    tasks: int
    text: str


@dataclass(frozen=True)
class Citation:
    """A step of one of the episodes that the designer saw. Both count from 1."""

    episode: int
    step: int
    action: Any


@dataclass(frozen=True)
class Flaw:
    """A designer's diagnosis of one task. `kind` is its finding's, or None from a model."""

    text: str
    task: str | None
    seed: int
    citations: list[Citation]
    kind: str | None = None


class Diagnosis(str):
    """A few sentences for a person, with the facts behind them as attributes."""

    findings: list[Finding]
    flaws: list[Flaw]
    notes: list[str]
    baseline: Evaluation
    action_noise: float

    @property
    def kinds(self) -> list[str]:
        return [finding.kind for finding in self.findings]


@dataclass(frozen=True)
class Candidate:
    """A lesson that the rigger proposed, and why it was accepted or rejected."""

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


@dataclass(frozen=True)
class Mix:
    """How the new epoch's episodes are shared out, and why."""

    plain_share: float
    training_episodes: int
    fresh_success_rate: float | None


@dataclass(frozen=True)
class Cost:
    """Environment steps in each phase of a round, replays included.

    `skipped` counts the steps that snapshots saved, which are in none of the others.
    """

    observe: int
    search: int
    validate: int
    held_out: int
    skipped: int = 0


@dataclass(frozen=True)
class Report:
    """`epoch` is the one that the round started."""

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
        return self.usage.tokens

    @property
    def steps(self) -> int:
        return self.cost.observe + self.cost.search + self.cost.validate + self.cost.held_out

    def __str__(self) -> str:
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
        reasons = Counter(candidate.reason for candidate in self.rejected)
        lines += [f"Rejected {n}: {reason}" for reason, n in reasons.most_common(_REASONS_SHOWN)]
        return "\n".join(filter(None, lines))


def read_report(message: Any) -> Report:
    cost = message.cost
    return Report(
        epoch=message.epoch,
        diagnosis=_read_diagnosis(message.diagnosis),
        held_out=read_held_out(message),
        accepted=[_read_candidate(candidate) for candidate in message.accepted],
        rejected=[_read_candidate(candidate) for candidate in message.rejected],
        cost=Cost(cost.observe, cost.search, cost.validate, cost.held_out, cost.skipped),
        usage=ModelUsage.from_message(message.usage),
        mix=_read_mix(message.mix) if message.HasField("mix") else None,
        on_trial=[_read_candidate(candidate) for candidate in message.on_trial],
    )


def _read_mix(message: Any) -> Mix:
    fresh = optional(message, "fresh_success_rate")
    return Mix(message.plain_share, message.training_episodes, fresh)


def _read_diagnosis(message: Any) -> Diagnosis:
    diagnosis = Diagnosis(message.summary)
    diagnosis.findings = [Finding(f.kind, f.tasks, f.text) for f in message.findings]
    diagnosis.flaws = [_read_flaw(flaw) for flaw in message.flaws]
    diagnosis.notes = list(message.notes)
    diagnosis.baseline = read_evaluation(message.baseline)
    diagnosis.action_noise = message.action_noise
    return diagnosis


def _read_flaw(message: Any) -> Flaw:
    citations = [Citation(c.episode, c.step, loads(c.action_json)) for c in message.citations]
    return Flaw(
        message.text, optional(message, "task"), message.seed, citations, optional(message, "kind")
    )


def _read_candidate(message: Any) -> Candidate:
    interval = message.interval_low, message.interval_high
    return Candidate(
        wrappers=loads(message.wrappers_json or "[]"),
        wrapper_set=message.wrapper_set,
        task=optional(message, "task"),
        seed=message.seed,
        success_rate=optional(message, "success_rate"),
        baseline_success_rate=optional(message, "baseline_success_rate"),
        rollouts=message.rollouts,
        witness=loads(message.witness_json or "null"),
        reason=message.reason,
        assisted=message.assisted,
        interval=interval if message.HasField("interval_low") else None,
        faults=message.faults,
        direction=message.direction or None,
        on_fresh_tasks=message.on_fresh_tasks,
        kept=message.kept,
        weight=optional(message, "weight"),
    )
