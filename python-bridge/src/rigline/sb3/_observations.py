"""What a stack of `VecEnv` wrappers does to observations, as layers that can be traced."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common import vec_env

from rigline._errors import RiglineError
from rigline.sb3._layers import Apply, Tensors, WithInputs
from rigline.sb3._vec_env import VecEnv
from rigline.sb3._wrapped import PASSIVE_WRAPPERS

Step = Callable[[Any], Any]


def observation_layers(env: Any) -> list[torch.nn.Module]:
    """From the environment's own observation to what the policy is given."""
    if isinstance(env, VecEnv):
        starts = env._view.starts.items()
        return [_on_part(key, _shift(start)) for key, start in starts if start is not None]
    if not isinstance(env, vec_env.VecEnvWrapper):
        return []
    inner = observation_layers(env.venv)
    return [*inner, *_layers_of(env, len(inner))]


def _layers_of(wrapper: Any, depth: int) -> list[torch.nn.Module]:
    # A subclass may do anything, so the types must match exactly.
    kind = type(wrapper)
    is_dict = isinstance(wrapper.observation_space, spaces.Dict)
    if kind is vec_env.VecNormalize:
        if not wrapper.norm_obs:
            return []
        moments = wrapper.obs_rms if is_dict else {"": wrapper.obs_rms}
        return [_on_part(key, _normalise(each, wrapper)) for key, each in moments.items()]
    if kind is vec_env.VecTransposeImage:
        keys = [] if wrapper.skip else wrapper.image_space_keys if is_dict else [""]
        return [_on_part(key, lambda images: images.permute(0, 3, 1, 2)) for key in keys]
    if kind is vec_env.VecFrameStack:
        whole = wrapper.stacked_obs
        stacks = whole.sub_stacked_observations if is_dict else {"": whole}
        return [
            _FrameStack(key, frames, f"frames{depth + index}")
            for index, (key, frames) in enumerate(stacks.items())
        ]
    if kind is vec_env.VecExtractDictObs:
        return [Apply(itemgetter(wrapper.key))]
    if kind in PASSIVE_WRAPPERS:
        return []
    raise RiglineError(
        "invalid_policy",
        f"Cannot export what {kind.__name__} does to observations. Do it inside the environment, "
        "with a Gymnasium wrapper. If it changes neither observations nor actions, "
        "pass env= without it, to export_onnx or the callback.",
    )


class _FrameStack(WithInputs):
    """The stack is recurrent state, which starts as zeros, as it does in `VecFrameStack`."""

    def __init__(self, key: str, frames: Any, name: str) -> None:
        super().__init__()
        self.key, self.name, self.first = key, name, frames.channels_first
        self.width = frames.observation_space.shape[frames.repeat_axis]
        self.inputs = {f"{name}_in": frames.stacked_observation_space}

    def forward(self, batch: Any, tensors: Tensors) -> Any:
        return _change_part(self.key, partial(self._push, tensors), batch)

    def _push(self, tensors: Tensors, frame: torch.Tensor) -> torch.Tensor:
        old = tensors[f"{self.name}_in"]
        kept = old[:, self.width :] if self.first else old[..., self.width :]
        new = torch.cat([kept, frame.to(old.dtype)], 1 if self.first else -1)
        tensors[f"{self.name}_out"] = new
        return new


def _on_part(key: str, step: Step) -> Apply:
    return Apply(partial(_change_part, key, step))


def _change_part(key: str, step: Step, batch: Any) -> Any:
    """Applies a step to one key of a dict, or to a plain observation."""
    return {**batch, key: step(batch[key])} if isinstance(batch, dict) else step(batch)


def _shift(start: Any) -> Step:
    first = torch.tensor(np.array(start, np.int64))
    return lambda batch: batch.long() - first


def _normalise(moments: Any, wrapper: Any) -> Step:
    """In float64, as `VecNormalize` is: float32 loses a small spread around a large mean."""
    mean, spread = torch.tensor(moments.mean), torch.tensor(np.sqrt(moments.var + wrapper.epsilon))
    limit = float(wrapper.clip_obs)
    return lambda batch: ((batch.double() - mean) / spread).float().clamp(-limit, limit)
