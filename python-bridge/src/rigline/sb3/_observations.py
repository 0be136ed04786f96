"""What a stack of `VecEnv` wrappers does to observations, as modules that can be traced."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common import vec_env

from rigline._errors import RiglineError
from rigline.sb3._vec_env import VecEnv

_HARMLESS = (vec_env.VecMonitor, vec_env.VecCheckNan, vec_env.VecVideoRecorder)


def observation_steps(env: Any) -> list[torch.nn.Module]:
    """From the environment's own observation to what the policy is given."""
    if isinstance(env, VecEnv):
        starts = env._view.starts.items()
        return [_OnPart(key, _Shift(start)) for key, start in starts if start is not None]
    if not isinstance(env, vec_env.VecEnvWrapper):
        return []
    return [*observation_steps(env.venv), *_steps_of(env)]


def _steps_of(wrapper: Any) -> list[torch.nn.Module]:
    # A subclass may do anything, so the types must match exactly.
    kind = type(wrapper)
    is_dict = isinstance(wrapper.observation_space, spaces.Dict)
    if kind is vec_env.VecNormalize:
        if not wrapper.norm_obs:
            return []
        moments = wrapper.obs_rms if is_dict else {"": wrapper.obs_rms}
        return [_OnPart(key, _Normalise(each, wrapper)) for key, each in moments.items()]
    if kind is vec_env.VecTransposeImage:
        keys = [] if wrapper.skip else wrapper.image_space_keys if is_dict else [""]
        return [_OnPart(key, _ChannelsFirst()) for key in keys]
    if kind is vec_env.VecExtractDictObs:
        return [_Pick(wrapper.key)]
    if kind in _HARMLESS:
        return []
    raise RiglineError(
        "invalid_policy",
        f"Cannot export what {kind.__name__} does to observations. Do it inside the environment, "
        "with a Gymnasium wrapper. If it changes neither observations nor actions, "
        "pass env= without it, to export_onnx or the callback.",
    )


class _OnPart(torch.nn.Module):
    """Applies a step to one key of a dict, or to a plain observation."""

    def __init__(self, key: str, step: torch.nn.Module) -> None:
        super().__init__()
        self.key, self.step = key, step

    def forward(self, batch: Any) -> Any:
        if isinstance(batch, dict):
            return {**batch, self.key: self.step(batch[self.key])}
        return self.step(batch)


class _Shift(torch.nn.Module):
    def __init__(self, start: Any) -> None:
        super().__init__()
        self.start = torch.tensor(np.array(start, np.int64))

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        return batch.long() - self.start


class _Normalise(torch.nn.Module):
    """In float64, as `VecNormalize` is: float32 loses a small spread around a large mean."""

    def __init__(self, moments: Any, wrapper: Any) -> None:
        super().__init__()
        self.mean = torch.tensor(moments.mean)
        self.spread = torch.tensor(np.sqrt(moments.var + wrapper.epsilon))
        self.limit = float(wrapper.clip_obs)

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        return ((batch.double() - self.mean) / self.spread).float().clamp(-self.limit, self.limit)


class _ChannelsFirst(torch.nn.Module):
    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        return batch.permute(0, 3, 1, 2)


class _Pick(torch.nn.Module):
    def __init__(self, key: str) -> None:
        super().__init__()
        self.key = key

    def forward(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        return batch[self.key]
