"""The base class for an agent environment written in Python, which `py:module:factory` loads."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from rigline._ranges import Levels, Range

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
class Task:
    """A named task.

    Attributes:
        id: Its name, as `reset(options={"task": ID})` takes it.
        attributes: Plain data for filters. A "split" other than "train" holds the task out.
    """

    id: str
    attributes: dict[str, Any]


@dataclass(frozen=True)
class Tool:
    """A tool that an agent may call.

    Attributes:
        name, description: What the agent is told of it.
        parameters: A JSON Schema for a call's arguments. Without one, the tool takes none.
    """

    name: str
    description: str = ""
    parameters: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class ToolCall:
    """A tool's `name`, and `arguments` that have passed its schema."""

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Observation:
    """The `text` that an agent reads, and optional plain `data` that a model is not shown."""

    text: str
    data: Any = None


@dataclass(frozen=True)
class Reset(Observation):
    """An episode's first observation.

    Attributes:
        task_text: What the agent must still see after a Stage. By default, all of `text`.
        info: Plain data for the trainer.
        solution: For a task that takes one reply, a worked solution with one step on each line.
            The rigger may give its first part as a prefix. It may also be the answer itself.
        answer: The final answer, or a list of its accepted forms. No prefix states one.
    """

    _: KW_ONLY
    task_text: str | None = None
    info: Mapping[str, Any] | None = None
    solution: str | None = None
    answer: str | Sequence[str] | None = None


@dataclass(frozen=True)
class Step(Observation):
    """The observation that follows an action.

    Attributes:
        reward, terminated, truncated, info: As in Gymnasium.
        invalid: The action was not understood, or could not be carried out.
    """

    _: KW_ONLY
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    invalid: bool = False
    info: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Verdict:
    """Whether an episode is a `success`, and its `score`: by default 1 for a success, or else 0."""

    success: bool
    score: float | None = None


class AgentEnvironment(ABC):
    """One copy of an environment. Each lane gets its own, and a new one after an exception.

    Only `reset` and `step` are required. Override the other methods to offer them.

    Attributes:
        tools: The tools that the agent may call.
        takes_any_tool: Passes every tool call on unchecked, for tools that cannot be listed.
        takes_whole_reply: `LLMAgent` sends all of a model's reply as the action, as a question
            needs, and not only a command from it.
        tasks: The named tasks, or None if tasks are only seeds.
        default_parameters: The `parameters=` of a new curriculum that is given none.
        step_limit: Episodes are truncated after this many steps.
        rollout_lanes: The most copies that an evaluation or a round plays at once, up to 32.
        warnings: What the user should know, such as which tasks were skipped and why.
        own_process: True gives each lane its own worker process, for state that belongs to the
            process or so that lanes wait side by side. False lets lanes share one, unless Rigline
            sees them change each other's episodes.

    Example:
        >>> from rigline.environment import AgentEnvironment, Reset, Step
        >>> class Echo(AgentEnvironment):
        ...     def reset(self, seed, task, options):
        ...         return Reset("Say hello.")
        ...     def step(self, action):
        ...         return Step("Thank you.", reward=float(action == "hello"), terminated=True)
        ...     def valid_actions(self):
        ...         return ["hello", "goodbye"]
        >>> with rig.make(Echo) as echo:
        ...     observation, info = echo.reset()
        ...     echo.step(echo.valid_actions()[0])[1]
        1.0
    """

    tools: Sequence[Tool] = ()
    takes_any_tool: bool = False
    takes_whole_reply: bool = False
    tasks: Sequence[Task] | None = None
    default_parameters: Mapping[str, Range | Levels] | None = None
    step_limit: int | None = None
    rollout_lanes: int | None = None
    warnings: Sequence[str] = ()
    own_process: bool | None = None

    @abstractmethod
    def reset(self, seed: int | None, task: str | None, options: dict[str, Any]) -> Reset:
        """Starts an episode.

        Args:
            seed: The episode's seed, or None if nobody gave one.
            task: The id of one of `tasks`, or None if there are none.
            options: The options of the client's `reset`.

        Returns:
            The first observation.
        """

    @abstractmethod
    def step(self, action: str | ToolCall) -> Step:
        """Carries out one action. An exception here is a fault, and ends the episode.

        Args:
            action: Text, or a call to one of `tools`.

        Returns:
            What followed.
        """

    def verify(self) -> bool | Verdict:
        """Judges the episode as it stands, which may be before its end.

        Returns:
            Whether it is a success, or a verdict with a score.
        """
        raise NotImplementedError

    def state_view(self) -> Any:
        """Shows the state to hooks and designers.

        Returns:
            Plain data.
        """
        raise NotImplementedError

    def valid_actions(self) -> Sequence[str | ToolCall] | None:
        """Lists the actions that would work now.

        Returns:
            The actions, or None if they cannot be listed.
        """
        raise NotImplementedError

    def observe(self) -> Observation:
        """Says how things stand, for when a tool call is refused before `step`.

        Returns:
            What the agent is shown.
        """
        raise NotImplementedError

    def render(self) -> str:
        """Draws the environment, for the render mode "ansi".

        Returns:
            The text.
        """
        raise NotImplementedError

    def snapshot(self) -> Any:
        """Saves the state, so that a Stage needs no replay.

        Returns:
            All that steps have changed since the reset. It must be picklable.
        """
        raise NotImplementedError

    def restore(self, snapshot: Any) -> None:
        """Returns to a snapshot, straight after a reset with its seed, task and options.

        Args:
            snapshot: What `snapshot` returned.
        """
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027
        """Frees what the copy holds."""
