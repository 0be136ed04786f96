"""A curriculum's witnesses, replayed for cloning."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rigline._client.results import optional
from rigline._connection.transport import Transport
from rigline._errors import RiglineError
from rigline._wire.batches import Layout
from rigline._wire.space_codec import decode_space
from rigline._wire.tagged_json import loads
from rigline._wire.tensors import Array


@dataclass(frozen=True, eq=False)
class Demonstration:
    """A win, with a row for each step, batched as a VectorEnv batches its lanes.

    Row i of `observations` comes before row i of `actions`. `epoch` is the first that knew it.
    """

    task: str | None
    seed: int
    observations: Any = field(repr=False)
    actions: Any = field(repr=False)
    rewards: Array = field(repr=False)
    wrappers: list[dict[str, Any]]
    assisted: bool
    epoch: int

    def __len__(self) -> int:
        return len(self.rewards)


def list_demonstrations(transport: Transport, request: Any) -> list[Demonstration]:
    call = transport.subscribe("CurriculumService.ListDemonstrations", request)
    found: list[Demonstration] = []
    try:
        while (response := _receive(transport, call)) is not None:
            kind = response.WhichOneof("response")
            if kind == "description":
                observations = Layout(decode_space(response.description.observation_space))
                actions = Layout(decode_space(response.description.action_space))
            elif kind == "demonstration":
                found.append(_read(response.demonstration, observations, actions))
            elif kind == "warning":
                warnings.warn(response.warning, RuntimeWarning, stacklevel=3)
            elif kind == "error":
                raise RiglineError(response.error.code, response.error.message)
    finally:
        call.cancel()
    return found


def _receive(transport: Transport, call: Any) -> Any:
    try:
        return next(call, None)
    except Exception as error:
        raise transport.translate(error) from None


def _read(message: Any, observations: Layout, actions: Layout) -> Demonstration:
    rows = len(message.rewards)
    return Demonstration(
        task=optional(message, "task"),
        seed=message.seed,
        observations=observations.read(message.observations, rows),
        actions=actions.read(message.actions, rows),
        rewards=np.array(message.rewards[:], np.float64),
        wrappers=loads(message.wrappers_json),
        assisted=message.assisted,
        epoch=message.epoch,
    )
