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
    """One step of a trajectory.

    Attributes:
        action, said: The action, and what a language model wrote with it, or None.
        observation, reward: What followed the action. Tensors are nested lists.
        refused: Whether the action was blocked or not understood.
    """

    action: Any
    said: str | None
    observation: Any
    reward: float
    refused: bool


@dataclass(frozen=True)
class Trajectory:
    """One attempt at a train task.

    Attributes:
        task_id, attributes, task_text: The task.
        attempt, seed: Which attempt this is, and its episode's seed.
        start, steps: The first observation, and each step after it.
        success, score: The verdict.
        error: What the agent did wrong, if it crashed, or None.
    """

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
    """What an updater is given. Keep all that it learns in the state, an optimiser's moments too.

    Attributes:
        state: The current state, as bytes by file name.
        trajectories: The batch's episodes.
        index, total: Which update this is, and how many there will be.
        seed: A seed for the updater's own randomness.
        play: `play(state, task_ids)` plays train tasks that were already given, once each.
    """

    state: State = field(repr=False)
    trajectories: list[Trajectory] = field(repr=False)
    index: int
    total: int
    seed: int
    play: Callable[[StateLike, Iterable[str]], list[Trajectory]] = field(repr=False)


@dataclass(frozen=True)
class Update:
    """What an updater may return in place of a bare state. Its usage counts against `budget`.

    Args:
        state: The next state, as bytes or text by file name.
        summary: Plain data for the records.
        input_tokens, cache_tokens, output_tokens: The tokens used. Input includes the cached ones.
        cost_usd: What the update cost.

    Example:
        >>> update = rigline.Update({"notes.md": "Look first."}, summary={"added": 1})
    """

    state: StateLike = field(repr=False)
    summary: Mapping[str, Any] | None = None
    input_tokens: int | None = None
    cache_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


@dataclass(frozen=True)
class Trial:
    """A task for a runner to play.

    Attributes:
        task_id, attributes, source: The task, and where its task index says to find it.
        seed, agent_seed: For the episode and the agent. Every snapshot gets the same two.
    """

    task_id: str
    attributes: dict[str, Any]
    source: dict[str, Any]
    seed: int
    agent_seed: int


@dataclass(frozen=True)
class ExperimentRun:
    """One run of an experiment.

    Attributes:
        name: The run's name.
        verdict: Whether the updates helped, under "label", with the evidence.
        metrics: What `rigline metrics` prints.
        records: The records from which the metrics are computed.
        state: The last state.
    """

    name: str
    verdict: dict[str, Any]
    metrics: dict[str, Any] = field(repr=False)
    records: list[dict[str, Any]] = field(repr=False)
    state: State = field(repr=False)


@dataclass(frozen=True)
class ExperimentResult:
    """What `Client.experiment` returns.

    Attributes:
        runs: The runs by name. Without `methods` or `runs` there is one, called "main".
        report: The report's files, as bytes by name.
    """

    runs: dict[str, ExperimentRun]
    report: dict[str, bytes] = field(repr=False)

    def save_report(self, folder: str | os.PathLike[str]) -> Path:
        """Writes the report's files.

        Args:
            folder: Where to write them. It is made if need be.

        Returns:
            The path of the HTML file.

        Raises:
            RiglineError: `conflict` if a file would replace stored data.

        Example:
            >>> splits = {"train": range(2), "test": range(100, 104)}
            >>> rig.experiment("cartpole", agent="random", splits=splits).save_report("out").name
            'report.html'
        """
        paths = [check_output(Path(folder, Path(name).name), "report") for name in self.report]
        for path, content in zip(paths, self.report.values(), strict=True):
            write_output(path, content, "report", make_folder=True)
        return Path(folder, "report.html")
