"""The base class for an agent environment written in Python, which `py:module:factory` loads."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from rigline._client.results import Task

__all__ = [
    "AgentEnvironment",
    "Observation",
    "Reset",
    "Step",
    "Task",
    "Tool",
    "ToolCall",
    "Verdict",
]


@dataclass(frozen=True)
class Tool:
    """`parameters` is a JSON Schema for a call's arguments. Without one, the tool takes none."""

    name: str
    description: str = ""
    parameters: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class ToolCall:
    """A call that has passed its tool's schema."""

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Observation:
    """`data`, like an info, is plain data."""

    text: str
    data: Any = None


@dataclass(frozen=True)
class Reset(Observation):
    """`task_text` is what the agent must still see after a Stage; by default, all of `text`."""

    _: KW_ONLY
    task_text: str | None = None
    info: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Step(Observation):
    """`invalid` says that the action was not understood, or could not be carried out."""

    _: KW_ONLY
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    invalid: bool = False
    info: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Verdict:
    """`score` is by default 1 for a success, and 0 otherwise."""

    success: bool
    score: float | None = None


class AgentEnvironment(ABC):
    """One copy of an environment. Each lane gets its own, and a new one after an exception.

    Only `reset` and `step` are required. Override the other methods to offer them.
    """

    tools: Sequence[Tool] = ()
    #: Passes every tool call on unchecked, for tools that cannot be listed.
    takes_any_tool: bool = False
    #: A `split` attribute other than "train" holds a task out.
    tasks: Sequence[Task] | None = None
    #: Episodes are truncated after this many steps.
    step_limit: int | None = None
    #: The most copies that an evaluation or a round plays at once. 32 by default, and at most.
    rollout_lanes: int | None = None
    #: What the user should know, such as which tasks were skipped and why.
    warnings: Sequence[str] = ()
    #: True gives each lane a worker process of its own: for state that belongs to the process, or
    #: so that lanes that wait do so side by side. False lets lanes share one, unless Rigline sees
    #: them change each other's episodes.
    own_process: bool | None = None

    @abstractmethod
    def reset(self, seed: int | None, task: str | None, options: dict[str, Any]) -> Reset:
        """`seed` is None when nobody seeded the episode. `task` is one of `tasks`, if any."""

    @abstractmethod
    def step(self, action: str | ToolCall) -> Step: ...

    def verify(self) -> bool | Verdict:
        """Judges the episode as it stands, which may be before its end."""
        raise NotImplementedError

    def state_view(self) -> Any:
        """Plain data for hooks and designers to read."""
        raise NotImplementedError

    def valid_actions(self) -> Sequence[str | ToolCall] | None:
        """The actions that would work now."""
        raise NotImplementedError

    def observe(self) -> Observation:
        """How things stand, shown to the agent when its tool call is refused before `step`."""
        raise NotImplementedError

    def render(self) -> str:
        """For the render mode "ansi"."""
        raise NotImplementedError

    def snapshot(self) -> Any:
        """All that steps have changed since the reset, in any form that can be pickled.

        With `restore`, it spares a Stage its replay.
        """
        raise NotImplementedError

    def restore(self, snapshot: Any) -> None:
        """Comes straight after a reset with the snapshot's own seed, task and options."""
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027
        """Frees what the copy holds."""
