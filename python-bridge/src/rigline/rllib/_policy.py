"""Any algorithm as a policy that runs in this process."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from gymnasium.vector.utils import batch_space, iterate
from ray.rllib.core.columns import Columns
from ray.rllib.env.single_agent_episode import SingleAgentEpisode
from ray.rllib.utils.spaces.space_utils import unbatch

from rigline._client.rollouts import StatefulPolicy
from rigline._wire.tensors import Array
from rigline.rllib._parts import parts_of, steps_sampled


def as_policy(algorithm: Any, *, deterministic: bool = False) -> StatefulPolicy:
    """Copies an algorithm, with its connectors, as a policy that runs in this process.

    A policy is not told its rewards, so a connector that reads past rewards sees zeros.

    Args:
        algorithm: A single-agent algorithm on RLlib's new API stack.
        deterministic: Acts without exploring.

    Returns:
        A policy for `end_epoch` or `evaluate`.

    Raises:
        RiglineError: `invalid_argument` for any other algorithm.

    Example:
        >>> curriculum.evaluate(rigline.rllib.as_policy(algorithm))
    """
    return _Runner(algorithm, explore=not deterministic)


class _Runner:
    """Does for each lane what RLlib's runner does: it keeps an episode for the connectors."""

    def __init__(self, algorithm: Any, explore: bool) -> None:
        self._parts = parts_of(algorithm)
        self._explore = explore
        self._steps_trained = steps_sampled(algorithm)
        self._episodes: dict[int, Any] = {}
        self._last_steps: dict[int, dict[str, Any]] = {}

    def act(self, observations: Any, lanes: Array, episode_starts: Array, /) -> Any:
        parts, count = self._parts, len(lanes)
        rows = iterate(batch_space(parts.observation_space, count), observations)
        episodes = [
            self._extend(*row) for row in zip(lanes.tolist(), rows, episode_starts, strict=True)
        ]
        shared = {
            "rl_module": parts.module,
            "episodes": episodes,
            "explore": self._explore,
            "shared_data": {},
        }
        inputs = parts.env_to_module(batch={}, **shared)
        with torch.no_grad():
            if self._explore:
                outputs = parts.module.forward_exploration(inputs, t=self._steps_trained)
            else:
                outputs = parts.module.forward_inference(inputs)
        outputs = parts.module_to_env(batch=outputs, **shared)
        actions = outputs.pop(Columns.ACTIONS)
        played = outputs.pop(Columns.ACTIONS_FOR_ENV, actions)
        for row, (lane, action) in enumerate(zip(lanes.tolist(), unbatch(actions), strict=True)):
            extra = {key: values[row] for key, values in outputs.items()}
            self._last_steps[lane] = {"action": action, "extra_model_outputs": extra}
        return played

    def _extend(self, lane: int, observation: Any, is_new: np.bool_) -> Any:
        if is_new:
            self._episodes[lane] = SingleAgentEpisode(
                observation_space=self._parts.observation_space,
                action_space=self._parts.action_space,
            )
            self._episodes[lane].add_env_reset(observation)
        else:
            self._episodes[lane].add_env_step(observation, reward=0.0, **self._last_steps[lane])
        return self._episodes[lane]
