"""A curriculum's witnesses, replayed for cloning."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import Space

from rigline._client.results import read_fields
from rigline._connection.transport import Transport
from rigline._errors import RiglineError
from rigline._wire.batches import Layout
from rigline._wire.messages import pb
from rigline._wire.space_codec import decode_space
from rigline._wire.tagged_json import loads
from rigline._wire.tensors import Array


@dataclass(frozen=True, eq=False)
class Demonstration:
    """A win with a row for each step, batched as a vector environment batches its lanes.

    Attributes:
        task: The task's id, or None if it has no name.
        seed: The episode's seed.
        observations: What came before each action.
        actions: The actions. `len()` of the demonstration counts them.
        rewards: The reward for each action.
        infos: The environment's info after each action, as a list of dicts.
        final_observation: What came after the last action, as a batch of one.
        terminated: False if a time limit ended it, or if it was won before it ended.
        wrappers: The set that it was played under: the curriculum's own, or a lesson's where the
            win needs that lesson's Contract or Chain, or starts after a detour.
        assisted: Whether that lesson hints or rewrites actions.
        epoch: The first epoch that knew it, which is 0 for `witnesses=`.
        observation_space, action_space: The environment's spaces, for one step.
    """

    task: str | None
    seed: int
    observations: Any = field(repr=False)
    actions: Any = field(repr=False)
    rewards: Array = field(repr=False)
    wrappers: list[dict[str, Any]]
    assisted: bool
    epoch: int
    infos: list[dict[str, Any]] = field(repr=False)
    final_observation: Any = field(repr=False)
    terminated: bool
    observation_space: Space[Any] = field(repr=False)
    action_space: Space[Any] = field(repr=False)

    def __len__(self) -> int:
        return len(self.rewards)


def list_demonstrations(
    transport: Transport, request: pb.ListDemonstrationsRequest
) -> list[Demonstration]:
    call = transport.subscribe(request, pb.ListDemonstrationsResponse)
    found: list[Demonstration] = []
    try:
        while (response := transport.next_response(call)) is not None:
            kind = response.WhichOneof("response")
            if kind == "description":
                observations = Layout(decode_space(response.description.observation_space))
                actions = Layout(decode_space(response.description.action_space))
            elif kind == "demonstration":
                found.append(
                    _read(response.demonstration, observations, actions, transport.private)
                )
            elif kind == "warning":
                warnings.warn(response.warning, RuntimeWarning, stacklevel=3)
            elif kind == "error":
                raise RiglineError(response.error.code, response.error.message)
    finally:
        call.cancel()
    return found


def _read(
    message: pb.Demonstration, observations: Layout, actions: Layout, unpickle: bool
) -> Demonstration:
    rows = len(message.rewards)
    return read_fields(
        Demonstration,
        message,
        observations=observations.read(message.observations, rows),
        actions=actions.read(message.actions, rows),
        rewards=np.array(message.rewards[:], np.float64),
        infos=[loads(text, unpickle=unpickle) if text else {} for text in message.infos],
        final_observation=observations.read(message.final_observation, 1),
        observation_space=observations.space,
        action_space=actions.space,
        wrappers=loads(message.wrappers_json),
    )
