"""Answers the server when it asks a Python policy for actions."""

import inspect
from contextlib import suppress
from typing import Any

import numpy as np

from rigline._errors import RiglineError
from rigline._stepping.action_masks import read_masks
from rigline._wire.batches import Layout
from rigline._wire.messages import pb
from rigline._wire.space_codec import decode_space


class PolicyQueries:
    """The queries of one call. Only the first for an environment describes its spaces."""

    def read(self, query: pb.PolicyQuery, rows: int) -> Any:
        """The batch of observations."""
        if query.HasField("description"):
            self._observations = Layout(decode_space(query.description.observation_space))
            self._actions = Layout(decode_space(query.description.action_space))
        return self._observations.read(query.observations, rows)

    def write(self, batch: pb.Batch, actions: Any, rows: int) -> None:
        try:
            self._actions.write(batch, actions, rows)
        except ValueError as error:
            message = f"The policy's actions for {rows} observations are invalid: {error}"
            raise RiglineError("invalid_action", message) from None


def takes_masks(policy: Any) -> bool:
    """Whether the policy has a parameter named `action_masks`."""
    # Some callables that are written in C have no signature.
    with suppress(TypeError, ValueError):
        return "action_masks" in inspect.signature(getattr(policy, "act", policy)).parameters
    return False


def ask_policy(policy: Any, observations: Any, query: pb.PolicyQuery, with_masks: bool) -> Any:
    masks = {"action_masks": read_masks(query.action_masks, len(query.lanes))} if with_masks else {}
    if not hasattr(policy, "act"):
        return policy(observations, **masks)
    starts = np.frombuffer(query.episode_starts, bool).copy()
    return policy.act(observations, np.array(query.lanes[:], np.int64), starts, **masks)
