"""Served lanes as a Stable-Baselines3 `VecEnv`."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces
from stable_baselines3.common import vec_env
from stable_baselines3.common.monitor import Monitor

from rigline._arguments import EnvLike
from rigline._errors import invalid
from rigline._stepping.lanes import StageCounts
from rigline._stepping.steps import Info
from rigline._trainers.same_step import Ending, SameStepLanes
from rigline._trainers.source import Source
from rigline._wire.batches import Layout
from rigline._wire.tensors import Array

Indices: TypeAlias = int | Iterable[int] | None

# These need no Python environment, and no permission on a shared server.
_SHARED = ("render_mode", "observation_space", "action_space", "metadata", "spec")
_METHODS = ("render", "state_view", "valid_actions", "tools")


class VecEnv(StageCounts, vec_env.VecEnv):
    """Served lanes as a Stable-Baselines3 `VecEnv`, with episode statistics as `Monitor` has them.

    An episode that faults is not a success.

    Args:
        source, env: A curriculum, or a client and one of its environments.
        num_envs: The number of lanes.
        **options: For the source's `make_vec`, except `autoreset_mode`.

    Raises:
        RiglineError: `invalid_argument` if the observations hold no tensor, or the actions are not
            one tensor.

    Example:
        >>> model = PPO("MlpPolicy", rigline.sb3.VecEnv(curriculum, num_envs=8))
    """

    def __init__(
        self, source: Source, env: EnvLike | None = None, *, num_envs: int = 1, **options: Any
    ) -> None:
        self._same_step = SameStepLanes(source, env, num_envs, options)
        self._served = served = self._same_step.envs
        self._lanes = served._lanes
        actions = served.single_action_space
        try:
            self._view = ObservationView(served.single_observation_space)
            if not (layout := Layout(actions)).is_leaf or not layout.leaves[0].is_tensor:
                raise invalid(
                    f"Stable-Baselines3 needs actions that are one tensor, got {actions}."
                )
        except BaseException:
            served.close()
            raise
        if self._view.dropped:
            names = ", ".join(f'"{name}"' for name in self._view.dropped)
            message = f"Stable-Baselines3 reads only tensors, so the policy will not see {names}."
            warnings.warn(message, stacklevel=2)
        self._first_action = start_of(actions)
        self._actions: Any = None
        self.render_mode = served.render_mode
        super().__init__(served.num_envs, self._view.space, from_zero(actions))
        if "render_fps" in served.metadata:
            self.metadata["render_fps"] = served.metadata["render_fps"]

    @property
    def faults(self) -> int:
        """The episodes that have faulted so far, on all lanes."""
        return self._same_step.faults

    def reset(self) -> Any:
        options = self._options
        if len(options) != self.num_envs:
            raise invalid(
                f"Expected {self.num_envs} options, one for each lane, got {len(options)}."
            )
        if any(options):
            # A request has one set of options.
            resets = [
                self._same_step.reset(self._seeds, options[lane] or None, [lane])
                for lane in range(self.num_envs)
            ]
        else:
            resets = [self._same_step.reset(self._seeds, None)]
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = [info for _, infos in resets for info in infos]
        batches = [self._view.show(observations) for observations, _ in resets]
        if isinstance(batches[0], dict):
            return {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
        return np.concatenate(batches)

    def step_async(self, actions: Array) -> None:
        start = self._first_action
        self._actions = actions if start is None else np.asarray(actions) + start

    def step_wait(self) -> tuple[Any, Array, Array, list[Info]]:
        actions = np.asarray(self._actions)
        # Stable-Baselines3 samples bits as floats.
        if actions.dtype.kind == "f" and self.action_space.dtype.kind == "i":
            whole = actions.astype(np.int64)
            actions = whole if (whole == actions).all() else actions
        step = self._same_step.step(actions)
        infos = step.infos
        for lane, ending in step.endings.items():
            self.reset_infos[lane], infos[lane] = infos[lane], self._last_info(ending)
        for info, is_cut in zip(infos, (step.truncated & ~step.terminated).tolist(), strict=True):
            info["TimeLimit.truncated"] = is_cut
        observations = self._view.show(step.observations)
        return (
            observations,
            step.rewards.astype(np.float32),
            step.terminated | step.truncated,
            infos,
        )

    def close(self) -> None:
        self._served.close()

    def get_images(self) -> list[Any]:
        return list(self._served.render())

    def has_attr(self, attr_name: str) -> bool:
        return attr_name in _SHARED or self._served.has_attr(attr_name)

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        """A value is a copy. For a method it gives a function that calls it in the server."""
        lanes = self._named_lanes(indices)
        if attr_name in _SHARED or not lanes:
            owner = self._served if attr_name in ("metadata", "spec") else self
            return [getattr(owner, attr_name) for _ in lanes]
        methods = [partial(self._call_lane, lane, attr_name) for lane in lanes]
        if self._lanes.carried_masks(attr_name, lanes):
            return methods
        response = self._lanes.ask(self._lanes.members.get(lanes, attr_name))
        found = zip(
            self._lanes.members.read(response), response.members.results, methods, strict=True
        )
        return [value if result.value_json else method for value, result, method in found]

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        if lanes := self._named_lanes(indices):
            self._served.set_attr(attr_name, [value] * len(lanes), lanes)

    def env_method(
        self, method_name: str, *method_args: Any, indices: Indices = None, **method_kwargs: Any
    ) -> list[Any]:
        if not (lanes := self._named_lanes(indices)):
            return []
        if method_name in _METHODS and not method_args and not method_kwargs:
            results = getattr(self._served, method_name)()
            return [results[lane] for lane in lanes]
        return list(self._served.call_lanes(lanes, method_name, *method_args, **method_kwargs))

    def env_is_wrapped(self, wrapper_class: type, indices: Indices = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _named_lanes(self, indices: Indices) -> list[int]:
        """As in a list, a negative index counts from the end."""
        count = self.num_envs
        return [lane % count if -count <= lane < 0 else lane for lane in self._get_indices(indices)]

    def _call_lane(self, lane: int, name: str, /, *arguments: Any, **options: Any) -> Any:
        return self.env_method(name, *arguments, indices=[lane], **options)[0]

    def _last_info(self, ending: Ending) -> Info:
        info = ending.info
        info["terminal_observation"] = self._view.show(ending.observation)
        info["episode"] = ending.statistics
        facts = info.get("rigline", {})
        # SB3 leaves an episode without this key out of its success rate.
        if "success" in facts or "fault" in facts:
            info["is_success"] = facts.get("success", False)
        return info


def start_of(space: spaces.Space[Any]) -> Any:
    """Where a discrete space starts, or None if there is nothing to shift."""
    is_discrete = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
    start = getattr(space, "start", 0)
    return start if is_discrete and np.any(start) else None


def from_zero(space: spaces.Space[Any]) -> spaces.Space[Any]:
    shifted: Any = copy.deepcopy(space)
    if (start := start_of(space)) is not None:
        shifted.start = start * 0
    return shifted  # type: ignore[no-any-return]


class ObservationView:
    """`space` has the observation's tensors, named as the inputs of an ONNX policy are."""

    def __init__(self, served: spaces.Space[Any]) -> None:
        self._layout = Layout(served)
        leaves = self._layout.leaves
        kept = [leaf for leaf in leaves if leaf.is_tensor]
        if not kept:
            raise invalid(f"Stable-Baselines3 needs tensors, and {served!r:.200} holds none.")
        self.dropped = [leaf.name for leaf in leaves if not leaf.is_tensor]
        self.starts = {leaf.name: start_of(leaf.space) for leaf in kept}
        if len(self.starts) < len(kept):
            raise invalid(f'Two parts of {served!r:.200} have one name when joined with ".".')
        parts = [(leaf.name, from_zero(leaf.space)) for leaf in kept]
        self.space = parts[0][1] if self._layout.is_leaf else spaces.Dict(parts)

    def show(self, observation: Any) -> Any:
        """Of one observation, or of a batch."""
        shown = {}
        for leaf, part in zip(self._layout.leaves, self._layout.split(observation), strict=True):
            if leaf.is_tensor:
                start = self.starts[leaf.name]
                shown[leaf.name] = np.asarray(part if start is None else part - start)
        return shown[""] if self._layout.is_leaf else shown
