"""What TRL pools: one lane, whose public methods are `reset` and the model's tools."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from rigline._errors import RiglineError, invalid
from rigline._stepping.lanes import OnFault
from rigline._trainers.agent_lanes import AgentLanes, Episode, survive_reset

_OVER = "The episode is over."


class Instance:
    """TRL shows a tool's exception to the model and carries on, so errors wait in `_error`."""

    def __init__(self, lanes: AgentLanes, key_for: Callable[[Any], str], on_fault: OnFault) -> None:
        self.episode = Episode(done=True)
        self._key_for, self._on_fault = key_for, on_fault
        self._lanes = lanes
        self._key: str | None = None
        self._error: RiglineError | None = None
        self._failed_resets = 0

    def reset(self, group: Any = None, task: str | None = None, **row: Any) -> str:
        """Starts the episode of a dataset row's group, and gives its first observation."""
        if group is None:
            raise invalid(
                'Each dataset row needs a "group" of its own, so that its rollouts play one task. '
                "`Environments.dataset` makes such rows."
            )
        if self._key is not None:
            warnings.warn(
                "An episode was never scored. Put `Environments.reward` in reward_funcs: without "
                "it, faults go unseen and rows never reach a new epoch.",
                stacklevel=2,
            )
        self._key, self._error = self._key_for(group), None
        try:
            self._lanes.reset({"group": self._key} | ({} if task is None else {"task": task}))
        except RiglineError as error:
            self._failed_resets += 1
            survive_reset(error, self._on_fault, self._failed_resets)
            self.episode = Episode(_OVER, done=True, facts={"fault": error.message})
        else:
            self.episode, self._failed_resets = self._lanes.episodes[0], 0
        return self.episode.text

    def _act(self, action: Any) -> str:
        episode = self.episode
        if episode.done:
            return _OVER
        try:
            self._lanes.step({0: action})
        except RiglineError as error:
            if error.code == "invalid_action":
                return error.message
            self._error, episode.done = error, True
            episode.facts.setdefault("fault", error.message)
        if episode.fault is not None:
            return _OVER
        return f"{episode.text}\n\n{_OVER}" if episode.done else episode.text
