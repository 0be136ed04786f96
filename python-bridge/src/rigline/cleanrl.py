"""For scripts in CleanRL's style, which were written against Gymnasium 0.29."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode

from rigline._arguments import EnvLike
from rigline._errors import invalid
from rigline._stepping.infos import batch_infos
from rigline._stepping.lanes import StageCounts
from rigline._stepping.steps import Info
from rigline._trainers.same_step import Ending, SameStepLanes
from rigline._trainers.source import Source
from rigline._wire.tensors import Array

__all__ = ["LegacyVectorEnv"]


class LegacyVectorEnv(StageCounts, gymnasium.vector.VectorEnv[Any, Any, Any]):
    """Steps as Gymnasium 0.29's `SyncVectorEnv` of `RecordEpisodeStatistics` environments did.

    Args:
        source, env: A curriculum, or a client and one of its environments.
        num_envs: The number of lanes.
        **options: For the source's `make_vec`, except `autoreset_mode`.

    Raises:
        RiglineError: As for `Client.make`.

    Example:
        >>> from rigline.cleanrl import LegacyVectorEnv
        >>> LegacyVectorEnv(curriculum, num_envs=4).close()
    """

    def __init__(
        self, source: Source, env: EnvLike | None = None, *, num_envs: int = 1, **options: Any
    ) -> None:
        self._same_step = SameStepLanes(source, env, num_envs, options)
        envs = self._same_step.envs
        self._lanes = envs._lanes
        self.num_envs, self.render_mode = envs.num_envs, envs.render_mode
        self.single_observation_space = envs.single_observation_space
        self.single_action_space = envs.single_action_space
        self.observation_space, self.action_space = envs.observation_space, envs.action_space
        self.metadata = {**envs.metadata, "autoreset_mode": AutoresetMode.SAME_STEP}

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        if isinstance(options, dict) and "reset_mask" in options:
            raise invalid("Gymnasium 0.29 had no reset_mask. Use make_vec for that.")
        observations, infos = self._same_step.reset(seed, options)
        return observations, self._batch(infos)

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        step = self._same_step.step(actions)
        infos = self._batch(step.infos)
        if step.endings:
            observations, finals = np.empty(self.num_envs, object), np.empty(self.num_envs, object)
            ended = np.zeros(self.num_envs, bool)
            for lane, ending in step.endings.items():
                observations[lane], finals[lane] = ending.observation, _final_info(ending)
                ended[lane] = True
            infos["final_observation"], infos["_final_observation"] = observations, ended
            infos["final_info"], infos["_final_info"] = finals, ended.copy()
        return step.observations, step.rewards, step.terminated, step.truncated, infos

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        return self._same_step.envs.call(name, *args, **kwargs)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self._same_step.envs.get_attr(name)

    def set_attr(self, name: str, values: Any) -> None:
        self._same_step.envs.set_attr(name, values)

    def render(self) -> tuple[Any, ...]:
        return self._same_step.envs.render()

    def close_extras(self, **kwargs: Any) -> None:
        # Older Gymnasium closes from `__del__`, even after a failed `__init__`.
        if hasattr(self, "_same_step"):
            self._same_step.envs.close()

    def _batch(self, infos: list[Info]) -> dict[str, Any]:
        return batch_infos(self.num_envs, dict(enumerate(infos)))


def _final_info(ending: Ending) -> Info:
    dtypes = {"r": np.float32, "l": np.int32, "t": np.float32}
    episode = {key: np.array([ending.statistics[key]], dtype) for key, dtype in dtypes.items()}
    return {**ending.info, "episode": episode}
