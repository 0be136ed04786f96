"""Passes an episode through a copy of a model's `VecEnv` wrappers, apart from its training."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from stable_baselines3.common import vec_env
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import check_for_correct_spaces

from rigline._errors import RiglineError, invalid
from rigline._stepping.steps import Info
from rigline._wire.tensors import Array
from rigline.sb3._vec_env import VecEnv

#: These change neither observations, actions nor rewards.
PASSIVE_WRAPPERS = (vec_env.VecMonitor, vec_env.VecCheckNan, vec_env.VecVideoRecorder)


def training_env(model: Any, env: Any) -> Any:
    """`env`, or else the model's own, wrapped as the model would wrap it."""
    if not isinstance(model, BaseAlgorithm):
        raise invalid(f"Expected a Stable-Baselines3 model, such as a PPO, got {model!r:.200}.")
    env = model.get_env() if env is None else env
    if env is None:
        raise invalid(
            "This model has no environment, whose wrappers say how observations are prepared. "
            "Pass env=, with its VecNormalize if it had one."
        )
    try:
        env = model._wrap_env(env)
        check_for_correct_spaces(env, model.observation_space, model.action_space)
    except ValueError as error:
        raise invalid(f"The model does not fit env: {error}") from None
    return env


def take(batch: Any, rows: Any) -> Any:
    """Indexes an array, or each array of a dict."""
    if isinstance(batch, dict):
        return {key: part[rows] for key, part in batch.items()}
    return batch[rows]


def stack(rows: list[Any]) -> Any:
    if isinstance(rows[0], dict):
        return {key: np.stack([row[key] for row in rows]) for key in rows[0]}
    return np.stack(rows)


def shown(env: Any, observations: Any) -> Any:
    """A batch from the server, as the innermost `VecEnv` gives it to its wrappers."""
    base = env.unwrapped
    return base._view.show(observations) if isinstance(base, VecEnv) else observations


def first_action(env: Any) -> Any:
    """What the innermost `VecEnv` adds to each action."""
    base = env.unwrapped
    return base._first_action if isinstance(base, VecEnv) and base._first_action is not None else 0


class WrappedEpisode:
    """Takes one episode's steps from inside the wrappers, and returns them as seen from outside.

    A wrapper may keep arrays with a row for each lane, so every lane is given the same episode.
    """

    def __init__(self, env: Any) -> None:
        self._feed = _Feed(env.unwrapped)
        self.env = _copy_onto(env, self._feed)

    def reset(self, observation: Any) -> Any:
        self._feed.result = self._repeated(observation)
        return copy.deepcopy(take(self.env.reset(), 0))

    def send(self, action: Array) -> Array:
        """Returns the action that reaches the environment."""
        self.env.step_async(self._repeated(action))
        return np.array(self._feed.actions[0])

    def receive(
        self, observation: Any, reward: float, info: Info, *, is_last: bool = False
    ) -> tuple[Any, float]:
        count = self._feed.num_envs
        infos = [dict(info) for _ in range(count)]
        if is_last:
            for each in infos:
                each["terminal_observation"] = copy.deepcopy(observation)
        rewards, dones = np.full(count, reward, np.float32), np.full(count, is_last)
        self._feed.result = self._repeated(observation), rewards, dones, infos
        observations, rewards, _, infos = self.env.step_wait()
        seen = infos[0]["terminal_observation"] if is_last else take(observations, 0)
        return copy.deepcopy(seen), float(rewards[0])

    def _repeated(self, row: Any) -> Any:
        return stack([row] * self._feed.num_envs)


def _copy_onto(env: Any, feed: _Feed) -> Any:
    if not isinstance(env, vec_env.VecEnvWrapper):
        return feed
    inner = _copy_onto(env.venv, feed)
    if type(env) in PASSIVE_WRAPPERS:
        return inner
    # A wrapper forwards unknown attributes, and so cannot be given to `deepcopy` whole.
    clone = object.__new__(type(env))
    same = {id(env): clone, id(env.venv): inner, id(env.class_attributes): env.class_attributes}
    try:
        vars(clone).update(copy.deepcopy(vars(env), same))
    except Exception as error:
        raise unusable_wrappers(f"{type(env).__name__} cannot be copied: {error}") from error
    if isinstance(clone, vec_env.VecNormalize):
        clone.training = False
    return clone


def unusable_wrappers(problem: str) -> RiglineError:
    return RiglineError(
        "invalid_policy",
        f"The model's VecEnv wrappers cannot be used outside its training, because {problem}. "
        "Do that wrapper's work inside the environment, with a Gymnasium wrapper. If it changes "
        "neither observations nor actions, pass env= without it.",
    )


class _Feed(vec_env.VecEnv):
    """Stands in for the innermost `VecEnv`. It returns `result`, and keeps the actions."""

    def __init__(self, base: Any) -> None:
        super().__init__(base.num_envs, base.observation_space, base.action_space)
        self.result: Any = None
        self.actions: Any = None

    def reset(self) -> Any:
        return self.result

    def step_async(self, actions: Array) -> None:
        self.actions = actions

    def step_wait(self) -> Any:
        return self.result

    def close(self) -> None:
        pass

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        if attr_name == "render_mode":
            return [None] * self.num_envs
        raise unusable_wrappers(f'one reads "{attr_name}" from the environment')

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise unusable_wrappers(f'one sets "{attr_name}" on the environment')

    def env_method(self, method_name: str, *arguments: Any, **options: Any) -> list[Any]:
        raise unusable_wrappers(f'one calls "{method_name}" on the environment')

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs
