"""The environment factory, with its dataset and its reward function."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from rigline._arguments import EnvLike, integer
from rigline._closing import Closing
from rigline._errors import invalid
from rigline._stepping.lanes import OnFault
from rigline._trainers.agent_lanes import AgentLanes, Episode, starting_epoch
from rigline._trainers.groups import DEFAULT_TOLERANCE, GroupCounts, checked_tolerance, count_groups
from rigline._trainers.source import Source
from rigline.trl._instance import Instance
from rigline.trl._tools import TEXT_TOOL, Tool, tool_methods

_DEFAULT_PROMPT = (
    "You are an agent in a text environment. Complete the task by calling one tool at a time."
)
T = TypeVar("T")


class Environments(Closing):
    """Pass this as `environment_factory`, with its `dataset()` and `reward`, to `GRPOTrainer`.

    Args:
        source, env: A curriculum, or a client and one of its agent environments.
        prompt: A system prompt, or the messages that go before the first observation.
        tools: With False, or if the environment has none, the model's one tool is `act(command)`.
        tolerance: Rewards that differ by at most this count as equal in `groups`.
        on_fault: As for `Client.make`.
        **options: For the source's `make_vec`.

    Raises:
        RiglineError: `invalid_argument` if it is not an agent environment.

    Example:
        >>> environments = rigline.trl.Environments(rig, "household")
    """

    def __init__(
        self,
        source: Source,
        env: EnvLike | None = None,
        *,
        prompt: str | Sequence[Mapping[str, Any]] = _DEFAULT_PROMPT,
        tools: bool = True,
        tolerance: float = DEFAULT_TOLERANCE,
        on_fault: OnFault = "truncate",
        **options: Any,
    ) -> None:
        self.groups = GroupCounts()
        """The latest batch's groups, over all processes."""
        self._source = source
        self._prompt = (
            [{"role": "system", "content": prompt}] if isinstance(prompt, str) else list(prompt)
        )
        self._tolerance = checked_tolerance(tolerance)
        self._on_fault = on_fault
        self._open = partial(AgentLanes.open, source, env, 1, on_fault, options)
        self._lanes = [self._open()]
        self._tools: list[Tool] = list(self._lanes[0].tools) if tools else []
        self._tools = self._tools or [TEXT_TOOL]
        self._methods = tool_methods(self._tools)
        self._type: type[Instance] = type("RiglineEnvironment", (Instance,), self._methods)
        self._made = 0
        self._first_epoch = 0
        self._batches = 0
        self._to_log: dict[str, float] = {}

    def __call__(self) -> Any:
        """A new instance, with a lane of its own."""
        if self._made == 0:
            # Every process makes its first as the trainer is built, so here they can agree.
            self._first_epoch = min(gather(starting_epoch(self._source)))
        else:
            self._lanes.append(self._open())
        self._made += 1
        return self._type(self._lanes[-1], self._key_for, self._on_fault)

    def dataset(self, rows: int = 1024) -> Any:
        """Makes the trainer's dataset. Each use of a row draws a new task.

        Args:
            rows: The number of rows.

        Returns:
            A `datasets.Dataset`, with a prompt and a group key in each row.

        Example:
            >>> dataset = environments.dataset(256)
        """
        from datasets import Dataset

        prompt = self._messages("")
        keys = range(integer("rows", rows))
        return Dataset.from_list([{"prompt": prompt, "group": str(key)} for key in keys])

    def reward(
        self,
        environments: Sequence[Any] | None = None,
        log_metric: Callable[[str, float], None] | None = None,
        **_: Any,
    ) -> list[float | None]:
        """The function for `reward_funcs`. TRL calls it.

        Args:
            environments: The batch's instances.
            log_metric: Takes the batch's figures, named "rigline/...".

        Returns:
            Each episode's return, or None after a fault, which TRL leaves out of its group.

        Raises:
            RiglineError: An error that a tool call met, which TRL would otherwise have hidden.

        Example:
            >>> trainer = GRPOTrainer(
            ...     model, reward_funcs=environments.reward, environment_factory=environments
            ... )
        """
        if environments is None:
            raise invalid("Pass the same Environments to the trainer as environment_factory too.")
        own = [each for each in environments if type(each) is self._type]
        results = [(each._key, replace(each.episode, text=""), each._error) for each in own]
        for each in own:
            each._key = None
        self._batches += 1
        groups: defaultdict[str | None, list[Episode]] = defaultdict(list)
        for share in gather(results):
            for key, episode, error in share:
                if error is not None:
                    raise error
                groups[key].append(episode)
        self.groups = count_groups(groups.values(), self._tolerance)
        if log_metric and groups:
            waiting, self._to_log = self._to_log, {}
            for name, value in (batch_figures(groups.values(), self.groups) | waiting).items():
                log_metric(f"rigline/{name}", value)
        return [
            each.episode.reward if type(each) is self._type and each.episode.fault is None else None
            for each in environments
        ]

    def close(self) -> None:
        """Frees every instance's lane. TRL never does.

        Example:
            >>> environments.close()
        """
        for lanes in self._lanes:
            lanes.close()

    def _key_for(self, row: Any) -> str:
        """The same in every process. A row that comes round again is a new group."""
        return f"{self._first_epoch}/{self._batches}/{row}"

    def _messages(self, observation: str) -> list[Mapping[str, Any]]:
        return [*self._prompt, {"role": "user", "content": observation}]


def batch_figures(groups: Iterable[list[Episode]], counts: GroupCounts) -> dict[str, float]:
    episodes = [episode for group in groups for episode in group]
    figures = {f"groups_{name}": share for name, share in counts.shares().items()}
    figures["fault_rate"] = counts.faults / len(episodes)
    figures["success_rate"] = sum(episode.won for episode in episodes) / len(episodes)
    if epochs := [each.facts["epoch"] for each in episodes if "epoch" in each.facts]:
        figures["epoch"] = max(epochs)
    return figures


def gather(value: T) -> list[T]:
    """Every process's value, by rank. All of them must call this together."""
    distributed: Any = sys.modules.get("torch.distributed")
    if not (distributed and distributed.is_available() and distributed.is_initialized()):
        return [value]
    values = [value] * distributed.get_world_size()
    distributed.all_gather_object(values, value)
    return values
