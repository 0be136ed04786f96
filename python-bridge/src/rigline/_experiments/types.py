"""What an experiment's Python adapters are given, and what it returns."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from rigline._output import check_output, write_output

State: TypeAlias = dict[str, bytes]
StateLike: TypeAlias = Mapping[str, bytes | str]


@dataclass(frozen=True)
class Step:
    """`observation` is what the agent saw after the action. Tensors are nested lists."""

    action: Any
    said: str | None
    observation: Any
    reward: float
    refused: bool


@dataclass(frozen=True)
class Trajectory:
    """One attempt at a train task. `start` is its first observation."""

    task_id: str
    attributes: dict[str, Any]
    attempt: int
    seed: int
    task_text: str | None
    start: Any
    steps: list[Step]
    success: bool
    score: float
    error: str | None


@dataclass(frozen=True)
class UpdateRequest:
    """`play(state, task_ids)` plays train tasks that were already given, once each."""

    state: State = field(repr=False)
    trajectories: list[Trajectory] = field(repr=False)
    index: int
    total: int
    seed: int
    play: Callable[[StateLike, Iterable[str]], list[Trajectory]] = field(repr=False)


@dataclass(frozen=True)
class Update:
    """The next state, with a summary for the records and what it cost. Input includes cache."""

    state: StateLike = field(repr=False)
    summary: Mapping[str, Any] | None = None
    input_tokens: int | None = None
    cache_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


@dataclass(frozen=True)
class Trial:
    """A task for a runner. Every snapshot gets the same two seeds for it."""

    task_id: str
    attributes: dict[str, Any]
    source: dict[str, Any]
    seed: int
    agent_seed: int


@dataclass(frozen=True)
class ExperimentRun:
    """`metrics` is what `rigline metrics` prints, and `state` is the last one."""

    name: str
    verdict: dict[str, Any]
    metrics: dict[str, Any] = field(repr=False)
    records: list[dict[str, Any]] = field(repr=False)
    state: State = field(repr=False)


@dataclass(frozen=True)
class ExperimentResult:
    """The runs by name. Without `methods` or `runs` there is one, called "main"."""

    runs: dict[str, ExperimentRun]
    report: dict[str, bytes] = field(repr=False)

    def save_report(self, folder: str | os.PathLike[str]) -> Path:
        """Writes the report's files, and returns the path of the HTML one."""
        paths = [check_output(Path(folder, Path(name).name), "report") for name in self.report]
        for path, content in zip(paths, self.report.values(), strict=True):
            write_output(path, content, "report", make_folder=True)
        return Path(folder, "report.html")
