"""Lanes as LLM trainers use them: text in and out, and stepped only while an episode runs."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces

from rigline._arguments import EnvLike, invalid
from rigline._client.curriculum import Curriculum
from rigline._errors import FaultWarning, RiglineError
from rigline._stepping.facts import Facts, collect_facts
from rigline._stepping.lanes import Lanes, OnFault
from rigline._trainers.source import Source, make_vec
from rigline._wire.batches import Layout
from rigline._wire.messages import pb
from rigline.spaces import AgentAction

_MOST_FAILED_RESETS = 3


@dataclass
class Episode:
    """One rollout, as it stands."""

    text: str = ""
    """The latest observation."""
    reward: float = 0.0
    """The sum so far, as wrappers shaped it."""
    steps: int = 0
    done: bool = False
    facts: dict[str, Any] = field(default_factory=dict)
    """All that `info["rigline"]` has said of it: its task, seed, wrapper set, verdict and so on."""

    @property
    def won(self) -> bool:
        return bool(self.facts.get("success"))

    @property
    def fault(self) -> str | None:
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
        self._actions = Layout(actions)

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
        lanes = Lanes(
            curriculum._transport,
            {"curriculum": curriculum.name, "held_out": True},
            count=count,
            autoreset="DISABLED",
            render_mode=None,
            on_fault=on_fault,
            record=False,
        )
        return cls(lanes)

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
        request = pb.LanesRequest(step=pb.Step(lanes=actions))
        try:
            self._actions.write(request.step.actions, list(actions.values()), len(actions))
        except (ValueError, TypeError, RecursionError) as error:
            raise RiglineError("invalid_action", f"Invalid action: {error}") from None
        steps = self._lanes.ask(request).steps
        for lane in actions:
            self.episodes[lane].steps += 1
        turns = self._take(steps, list(actions))
        self._lanes.report_faults(steps)
        return turns

    def close(self) -> None:
        self._lanes.close()

    def _take(self, steps: Any, lanes: list[int]) -> dict[int, Turn]:
        texts = self._lanes.observations.read(steps.observations, len(lanes))["text"]
        rewards = np.frombuffer(steps.rewards, "<f8").tolist()
        refused = {*steps.invalid_rows, *steps.blocked.rows}
        turns = {}
        for row, (lane, facts) in enumerate(zip(lanes, _facts(steps, len(lanes)), strict=True)):
            info = self._lanes.read_info(steps.infos[row]) if steps.infos else {}
            if facts:
                info["rigline"] = facts
            episode = self.episodes[lane]
            episode.text = texts[row]
            episode.reward += rewards[row]
            episode.done = bool(steps.terminated[row] or steps.truncated[row])
            episode.facts |= facts
            turns[lane] = Turn(rewards[row], row not in refused, info)
        return turns


def _facts(steps: Any, rows: int) -> list[dict[str, Any]]:
    facts = Facts(rows)
    collect_facts(steps, facts, facts)
    infos: dict[str, Any] = {}
    facts.attach(infos)
    batched = infos.get("rigline", {})
    names = [name for name in batched if name[0] != "_"]
    return [
        {name: batched[name].item(row) for name in names if batched[f"_{name}"][row]}
        for row in range(rows)
    ]


def survive_reset(error: RiglineError, on_fault: OnFault, failures_in_a_row: int) -> None:
    """Warns of a fault in a reset. Raises any other error, and a fault that keeps coming."""
    is_fault = error.code in ("fault", "stage_refused")
    if not is_fault or on_fault == "raise" or failures_in_a_row >= _MOST_FAILED_RESETS:
        raise error
    warnings.warn(f"An episode cannot start: {error}", FaultWarning, stacklevel=3)


def starting_epoch(source: Source) -> int:
    """Goes into a run's group keys, so that they do not meet the pins that an earlier run left."""
    return source.epoch if isinstance(source, Curriculum) else 0
