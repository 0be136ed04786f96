"""Answers the server when it asks a Python policy for actions."""

from typing import Any

import numpy as np

from rigline._errors import RiglineError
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


def ask_policy(policy: Any, observations: Any, query: pb.PolicyQuery) -> Any:
    if not hasattr(policy, "act"):
        return policy(observations)
    starts = np.frombuffer(query.episode_starts, bool).copy()
    return policy.act(observations, np.array(query.lanes[:], np.int64), starts)
