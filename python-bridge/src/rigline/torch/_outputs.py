"""Turns what a module returns into a policy's outputs."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from rigline._errors import RiglineError, invalid
from rigline._wire.tensors import Array


class ActionOutputs:
    """Beside a distribution there is `action`, its likeliest, for runtimes other than ours."""

    def __init__(self, space: spaces.Space[Any], squash: bool) -> None:
        self._space, self._squash = space, squash
        self._low, self._high = _bounds(space)
        self._limits = torch.from_numpy(self._low), torch.from_numpy(self._high)
        self._is_box = isinstance(space, spaces.Box)
        if squash and not (isinstance(space, spaces.Box) and space.is_bounded()):
            raise invalid(f"squash needs a Box with finite bounds, but the actions are {space}.")

    def constants(self, outputs: list[str]) -> dict[str, Array]:
        bounds = {"action_low": self._low, "action_high": self._high}
        return {} if outputs[0] == "action" else bounds

    def read(self, result: Any) -> dict[str, torch.Tensor]:
        if isinstance(result, torch.Tensor):
            if self._is_box:
                return {"action": self._bounded(self._shaped(result))}
            if result.is_floating_point():
                return self._from_logits(result)
            return {"action": self._shaped(result)}
        is_pair = isinstance(result, tuple | list) and len(result) == 2
        if not (self._is_box and is_pair and all(map(torch.is_tensor, result))):
            wanted = "a pair (mean, log_std)" if self._is_box else "a tensor of logits"
            raise _misfit(f"must return {wanted} or actions, but gave a {type(result).__name__}")
        mean, log_std = result
        log_std = self._shaped(log_std + torch.zeros_like(mean))
        mean = self._shaped(mean)
        name = "mean_before_tanh" if self._squash else "mean"
        return {name: mean, "log_std": log_std, "action": self._bounded(mean)}

    def _from_logits(self, logits: torch.Tensor) -> dict[str, torch.Tensor]:
        if isinstance(self._space, spaces.MultiBinary):
            return {"logits": logits, "action": (self._shaped(logits) > 0).long()}
        groups = (self._high - self._low + 1).ravel().tolist()
        logits = self._shaped(logits, (sum(groups),))
        best = torch.stack([group.argmax(1) for group in logits.split(groups, 1)], 1)
        return {"logits": logits, "action": self._shaped(best) + self._limits[0]}

    def _bounded(self, values: torch.Tensor) -> torch.Tensor:
        low, high = self._limits
        values = values.to(low.dtype)
        if self._squash:
            values = low + (values.tanh() + 1) / 2 * (high - low)
        return torch.minimum(torch.maximum(values, low), high)

    def _shaped(self, tensor: torch.Tensor, shape: tuple[int, ...] | None = None) -> torch.Tensor:
        shape = self._low.shape if shape is None else shape
        if not torch.jit.is_tracing() and np.prod(tensor.shape[1:]) != np.prod(shape):
            gave, needed = ["N", *tensor.shape[1:]], ["N", *shape]
            raise _misfit(f"gave the shape {gave}, but {self._space} needs {needed}")
        return tensor.reshape(-1, *shape)


def _misfit(problem: str) -> RiglineError:
    return RiglineError("invalid_policy", f"The module {problem}.")


def _bounds(space: spaces.Space[Any]) -> tuple[Array, Array]:
    if isinstance(space, spaces.Box):
        dtype = np.float64 if space.dtype == np.float64 else np.float32
        return space.low.astype(dtype), space.high.astype(dtype)
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape, np.int64), np.ones(space.shape, np.int64)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        choices = space.n if isinstance(space, spaces.Discrete) else space.nvec
        low = np.array(space.start, np.int64)
        return low, np.array(low + choices - 1, np.int64)
    raise invalid(f"An ONNX policy needs actions that are one tensor, got {space!r:.200}.")
