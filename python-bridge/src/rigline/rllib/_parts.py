"""Copies of the parts of an algorithm that choose its actions."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.env import INPUT_ENV_SINGLE_SPACES

from rigline._errors import invalid


@dataclass(frozen=True)
class Parts:
    """The spaces are one lane's, before any connector."""

    module: Any
    env_to_module: Any
    module_to_env: Any
    observation_space: Any
    action_space: Any


def parts_of(algorithm: Any) -> Parts:
    """Playing with them changes nothing in the algorithm, such as a filter's statistics."""
    if not isinstance(algorithm, Algorithm):
        raise invalid(f"Expected an RLlib Algorithm, got {algorithm!r:.200}.")
    config = algorithm.config
    if config.is_multi_agent or not config.enable_env_runner_and_connector_v2:
        raise invalid("Rigline needs a single-agent algorithm on RLlib's new API stack.")
    module = copy.deepcopy(algorithm.get_module())
    # Asynchronous algorithms do not keep their local runner's weights up to date.
    module.set_state(algorithm.learner_group.get_weights()[DEFAULT_MODULE_ID])
    if (runner := algorithm.env_runner) is None:
        connectors = algorithm.env_to_module_connector, algorithm.module_to_env_connector
    else:
        connectors = runner._env_to_module, runner._module_to_env
    before, after = copy.deepcopy(connectors)
    return Parts(module, before, after, *algorithm.spaces[INPUT_ENV_SINGLE_SPACES])


def steps_sampled(algorithm: Any) -> int:
    return int(algorithm.metrics.peek(("env_runners", "num_env_steps_sampled_lifetime"), default=0))
