"""A model as a Python policy, for when it cannot be exported."""

from __future__ import annotations

import copy
import inspect
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from rigline._wire.tensors import Array
from rigline.sb3._wrapped import (
    WrappedEpisode,
    first_action,
    shown,
    stack,
    take,
    unusable_wrappers,
)


@dataclass
class _Lane:
    wrappers: WrappedEpisode
    #: This lane's part of the state that `predict` returned.
    state: list[Array] | None = None


class PythonPolicy:
    """Acts through `predict`. Each lane has its own state and copy of the `VecEnv` wrappers."""

    def __init__(self, model: Any, env: Any, *, deterministic: bool, copies_weights: bool) -> None:
        self._model, self._env, self._deterministic = model, env, deterministic
        if copies_weights:
            self._model = copy.copy(model)
            # `deepcopy` refuses the tensors that a policy keeps from its last update.
            self._model.policy = cloudpickle.loads(cloudpickle.dumps(model.policy))
        self._takes_masks = "action_masks" in inspect.signature(model.predict).parameters
        self._wrappers = WrappedEpisode(env).env
        self._lanes: dict[int, _Lane] = {}

    def act(
        self, observations: Any, lanes: Array, episode_starts: Array, action_masks: Any = None
    ) -> Array:
        for lane in set(lanes.tolist()) - self._lanes.keys():
            self._lanes[lane] = _Lane(WrappedEpisode(self._wrappers))
        playing = [self._lanes[lane] for lane in lanes.tolist()]
        batch = shown(self._env, observations)
        seen = [
            _observe(lane, take(batch, row), is_start)
            for row, (lane, is_start) in enumerate(zip(playing, episode_starts, strict=True))
        ]
        if self._model.use_sde:
            self._model.policy.reset_noise(len(playing))
        actions, state = self._model.predict(
            stack(seen),
            state=_joined_state(playing),
            episode_start=episode_starts,
            deterministic=self._deterministic,
            **({"action_masks": action_masks} if self._takes_masks else {}),
        )
        for row, lane in enumerate(playing):
            lane.state = None if state is None else [part[:, row] for part in state]
        sent = [lane.wrappers.send(action) for lane, action in zip(playing, actions, strict=True)]
        # Stable-Baselines3 samples bits as floats.
        own = np.stack(sent) + first_action(self._env)
        return np.asarray(own, self._env.unwrapped.action_space.dtype)


def _observe(lane: _Lane, observation: Any, is_start: bool) -> Any:
    if is_start:
        return lane.wrappers.reset(observation)
    # A policy is given no rewards or infos. With NaN, a wrapper that uses the reward is found out.
    try:
        seen, _ = lane.wrappers.receive(observation, np.nan, {})
    except KeyError as error:
        raise unusable_wrappers(f"one reads {error} from the info") from error
    if _has_nan(seen) and not _has_nan(observation):
        raise unusable_wrappers("one puts the reward in the observation")
    return seen


def _has_nan(observation: Any) -> bool:
    parts = observation.values() if isinstance(observation, dict) else [observation]
    return any(np.isnan(part).any() for part in parts)


def _joined_state(lanes: list[_Lane]) -> tuple[Array, ...] | None:
    """As a recurrent policy takes it, with the lanes on the second axis."""
    example = next((lane.state for lane in lanes if lane.state), None)
    if example is None:
        return None
    states = [lane.state or [np.zeros_like(part) for part in example] for lane in lanes]
    return tuple(np.stack(parts, axis=1) for parts in zip(*states, strict=True))
