"""Lanes as LLM trainers use them: text in and out, and stepped only while an episode runs."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gymnasium import spaces

from rigline._arguments import EnvLike
from rigline._client.curriculum import Curriculum
from rigline._errors import FaultWarning, RiglineError, invalid
from rigline._stepping.lanes import Lanes, OnFault
from rigline._trainers.source import Source, make_vec
from rigline._wire.messages import pb
from rigline.spaces import AgentAction

_MAX_FAILED_RESETS = 3


@dataclass
class Episode:
    """One rollout, as it stands.

    Attributes:
        text: The latest observation.
        reward: The sum so far, as wrappers shaped it.
        steps, done: Its steps so far, and whether it has ended.
        facts: All that `info["rigline"]` has said of it, such as its task, seed and verdict.
    """

    text: str = ""
    reward: float = 0.0
    steps: int = 0
    done: bool = False
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def won(self) -> bool:
        """Whether it has ended in a success."""
        return bool(self.facts.get("success"))

    @property
    def fault(self) -> str | None:
        """The cause of its fault, or None."""
        return self.facts.get("fault")


@dataclass(frozen=True)
class Turn:
    """What one reset or step did on one lane."""

    reward: float
    took_effect: bool
    info: dict[str, Any]


class AgentLanes:
    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        description = lanes.description
        seen, actions = description.observation_space, description.action_space
        has_text = isinstance(seen, spaces.Dict) and isinstance(seen.get("text"), spaces.Text)
        if not (has_text and isinstance(actions, AgentAction)):
            lanes.close()
            raise invalid(
                f"A language model needs an agent environment, of text and tool calls, but "
                f"{description.name} has the observations {seen} and the actions {actions}."
            )
        self.tools = actions.tools
        self.episodes: list[Episode] = []

    @classmethod
    def open(
        cls,
        source: Source,
        env: EnvLike | None,
        count: int,
        on_fault: OnFault,
        options: Mapping[str, Any],
    ) -> AgentLanes:
        envs = make_vec(
            source, env, num_envs=count, autoreset_mode="disabled", on_fault=on_fault, **options
        )
        # Older Gymnasium closes a vector environment that is dropped, but its lanes live on here.
        envs.closed = True
        return cls(envs._lanes)

    @classmethod
    def held_out(cls, curriculum: Curriculum, count: int, on_fault: OnFault) -> AgentLanes:
        source = pb.Open(curriculum=curriculum.name, held_out=True)
        return cls(Lanes(curriculum._transport, source, count=count, on_fault=on_fault))

    def reset(self, options: Mapping[str, Any] | None, seeds: Any = None) -> dict[int, Turn]:
        everyone = list(range(self._lanes.count))
        self.episodes = []
        steps = self._lanes.reset(seeds or [None] * len(everyone), options)
        self.episodes = [Episode() for _ in everyone]
        return self._take(steps, everyone)

    def step(self, actions: Mapping[int, Any]) -> dict[int, Turn]:
        """`actions` are by lane. Episodes record a fault before it is raised."""
        if not actions:
            return {}
        lanes = list(actions)
        request = self._lanes.step_request(list(actions.values()), batched=True, rows=len(lanes))
        request.step.lanes.extend(lanes)
        steps = self._lanes.ask(request, lanes).steps
        for lane in lanes:
            self.episodes[lane].steps += 1
        turns = self._take(steps, lanes)
        self._lanes.report_faults(steps)
        return turns

    def close(self) -> None:
        self._lanes.close()

    def _take(self, steps: pb.Steps, lanes: list[int]) -> dict[int, Turn]:
        observations, rewards, terminated, truncated = self._lanes.decoder.arrays(steps, len(lanes))
        infos, _ = self._lanes.decoder.row_infos(steps, len(lanes))
        refused = {*steps.invalid_rows, *steps.blocked.rows}
        turns = {}
        for row, lane in enumerate(lanes):
            turn = turns[lane] = Turn(float(rewards[row]), row not in refused, infos[row])
            episode = self.episodes[lane]
            episode.text = observations["text"][row]
            episode.reward += turn.reward
            episode.done = bool(terminated[row] or truncated[row])
            episode.facts |= turn.info.get("rigline", {})
        return turns


def survive_reset(error: RiglineError, on_fault: OnFault, failures_in_a_row: int) -> None:
    """Warns of a fault in a reset. Raises any other error, and a fault that keeps coming."""
    is_fault = error.code in ("fault", "stage_refused")
    if not is_fault or on_fault == "raise" or failures_in_a_row >= _MAX_FAILED_RESETS:
        raise error
    warnings.warn(f"An episode cannot start: {error}", FaultWarning, stacklevel=3)


def starting_epoch(source: Source) -> int:
    """Part of a run's group keys, so that they differ from those of an earlier run."""
    return source.epoch if isinstance(source, Curriculum) else 0
