"""What a stack of `VecEnv` wrappers does to observations, as functions that can be traced."""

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
from rigline.sb3._vec_env import VecEnv

Step = Callable[[Any], Any]

_HARMLESS = (vec_env.VecMonitor, vec_env.VecCheckNan, vec_env.VecVideoRecorder)


def observation_steps(env: Any) -> list[Step]:
    """From the environment's own observation to what the policy is given."""
    if isinstance(env, VecEnv):
        starts = env._view.starts.items()
        return [partial(_on_part, key, _shift(start)) for key, start in starts if start is not None]
    if not isinstance(env, vec_env.VecEnvWrapper):
        return []
    return [*observation_steps(env.venv), *_steps_of(env)]


def _steps_of(wrapper: Any) -> list[Step]:
    # A subclass may do anything, so the types must match exactly.
    kind = type(wrapper)
    is_dict = isinstance(wrapper.observation_space, spaces.Dict)
    if kind is vec_env.VecNormalize:
        if not wrapper.norm_obs:
            return []
        moments = wrapper.obs_rms if is_dict else {"": wrapper.obs_rms}
        return [partial(_on_part, key, _normalise(each, wrapper)) for key, each in moments.items()]
    if kind is vec_env.VecTransposeImage:
        keys = [] if wrapper.skip else wrapper.image_space_keys if is_dict else [""]
        return [partial(_on_part, key, lambda images: images.permute(0, 3, 1, 2)) for key in keys]
    if kind is vec_env.VecExtractDictObs:
        return [itemgetter(wrapper.key)]
    if kind in _HARMLESS:
        return []
    raise RiglineError(
        "invalid_policy",
        f"Cannot export what {kind.__name__} does to observations. Do it inside the environment, "
        "with a Gymnasium wrapper. If it changes neither observations nor actions, "
        "pass env= without it, to export_onnx or the callback.",
    )


def _on_part(key: str, step: Step, batch: Any) -> Any:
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
