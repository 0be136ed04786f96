"""A curriculum's wins, as a model would have seen and stored them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rigline._client.demonstrations import Demonstration
from rigline._stepping.steps import Info
from rigline._wire.tensors import Array
from rigline.sb3._wrapped import WrappedEpisode, first_action, shown, take, unusable_wrappers


@dataclass(frozen=True)
class Trajectory:
    """Each list has an item for each step, and `observations` has the final one as well."""

    observations: list[Any]
    actions: Array
    rewards: list[float]
    infos: list[Info]

    def __len__(self) -> int:
        return len(self.rewards)


def trajectories(model: Any, env: Any, wins: Iterable[Demonstration]) -> Iterator[Trajectory]:
    """Passes each win through the wrappers of `env`."""
    episode = WrappedEpisode(env)
    for win in wins:
        before, final = shown(env, win.observations), take(shown(env, win.final_observation), 0)
        actions = np.asarray(win.actions) - first_action(env)
        observations, rewards, infos = [episode.reset(take(before, 0))], [], []
        for step, action in enumerate(actions):
            if not np.array_equal(episode.send(action), action):
                raise unusable_wrappers("one changes actions, so a win's own cannot be imitated")
            is_last = step + 1 == len(win)
            infos.append({**win.infos[step], "TimeLimit.truncated": is_last and not win.terminated})
            after = final if is_last else take(before, step + 1)
            seen, reward = episode.receive(after, win.rewards[step], infos[-1], is_last=is_last)
            observations.append(seen)
            rewards.append(reward)
        if model.policy.squash_output:
            actions = model.policy.scale_action(actions).clip(-1, 1)
        yield Trajectory(observations, actions, rewards, infos)
