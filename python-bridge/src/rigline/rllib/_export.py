"""An algorithm's policy as ONNX, where that acts exactly as its runners do."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from ray.rllib.core.columns import Columns
from ray.rllib.core.distribution.torch.torch_distribution import (
    TorchCategorical,
    TorchDiagGaussian,
)

import rigline.torch
from rigline._errors import RiglineError
from rigline.rllib._parts import Parts, parts_of

_DEFAULT_CONNECTORS = [
    *("AddObservationsFromEpisodesToBatch", "AddTimeDimToBatchAndZeroPad"),
    *("AddStatesFromEpisodesToBatch", "BatchIndividualItems", "NumpyToTensor"),
    *("GetActions", "TensorToNumpy", "UnBatchToIndividualItems"),
    *("RemoveSingleTsTimeRankFromBatch", "NormalizeAndClipActions", "ListifyDataForVectorEnv"),
]


def export_onnx(algorithm: Any, path: str | os.PathLike[str] | None = None) -> bytes:
    """Exports an algorithm's policy, so that the server can run it.

    Args:
        algorithm: It needs a module with no state, RLlib's default connectors, Box observations,
            and a categorical or Gaussian distribution.
        path: A file to write it to as well.

    Returns:
        The ONNX bytes.

    Raises:
        RiglineError: `invalid_policy` for any other algorithm. `as_policy` takes those.

    Example:
        >>> curriculum.end_epoch(rigline.rllib.export_onnx(algorithm))
    """
    parts, config = parts_of(algorithm), algorithm.config
    if obstacle := _obstacle(parts, config):
        raise RiglineError(
            "invalid_policy", f"Cannot export the algorithm: {obstacle}. Use as_policy."
        )
    head = _Distribution(parts, config.normalize_actions)
    return rigline.torch.export_onnx(head, parts.observation_space, parts.action_space, path)


def _obstacle(parts: Parts, config: Any) -> str | None:
    pipelines = parts.env_to_module, parts.module_to_env
    names = [type(each).__name__ for pipeline in pipelines for each in pipeline.connectors]
    if names != _DEFAULT_CONNECTORS:
        return f"its connectors differ in {', '.join(sorted({*names} ^ {*_DEFAULT_CONNECTORS}))}"
    if parts.module.is_stateful():
        return "its module keeps a state"
    if not isinstance(parts.observation_space, spaces.Box):
        return "its observations are not a Box"
    actions, distribution = parts.action_space, parts.module.get_exploration_action_dist_cls()
    if isinstance(actions, spaces.Discrete) and actions.start == 0:
        return None if distribution is TorchCategorical else "its actions are not categorical"
    if distribution is not TorchDiagGaussian:
        return "its actions are neither categorical nor Gaussian"
    is_clipped = actions.is_bounded() and (config.normalize_actions or config.clip_actions)
    return None if is_clipped and actions.dtype.kind == "f" else "its actions are not clipped"


class _Distribution(torch.nn.Module):
    def __init__(self, parts: Parts, stretches: bool) -> None:
        super().__init__()
        self.module, space = parts.module, parts.action_space
        self.is_box = isinstance(space, spaces.Box)
        # RLlib maps -1 and 1 to the bounds. That is linear, so a Gaussian stays one.
        low, high = (space.low, space.high) if self.is_box and stretches else (-1, 1)
        self.middle = torch.tensor(np.ravel((high + low) / 2), dtype=torch.float32)
        self.reach = torch.tensor(np.ravel((high - low) / 2), dtype=torch.float32)

    def forward(self, observations: Any) -> Any:
        outputs = self.module.forward_exploration({Columns.OBS: observations}, t=0)
        if Columns.ACTIONS in outputs:
            raise RiglineError(
                "invalid_policy",
                "Cannot export the algorithm: its module picks actions. Use as_policy.",
            )
        inputs = outputs[Columns.ACTION_DIST_INPUTS]
        if not self.is_box:
            return inputs
        mean, log_std = inputs.chunk(2, dim=-1)
        return self.middle + self.reach * mean, log_std + self.reach.log()
