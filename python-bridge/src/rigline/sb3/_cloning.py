"""Behaviour cloning for on-policy models."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.utils import obs_as_tensor

from rigline._wire.tensors import Array
from rigline.sb3._trajectories import Trajectory
from rigline.sb3._wrapped import stack, take

_MINIBATCH, _LEARNING_RATE = 256, 1e-3
# Sixteen wins get 500 updates. A few get fewer, since the policy would only learn them by heart.
_SAMPLES_PER_WIN, _MAX_SAMPLES = 32 * _MINIBATCH, 500 * _MINIBATCH


def cloning_samples(wins: int) -> int:
    return min(wins * _SAMPLES_PER_WIN, _MAX_SAMPLES)


def clone(model: Any, wins: list[Trajectory], samples: int) -> None:
    """Raises the likelihood of the wins' actions."""
    policy, steps = model.policy, _Steps(model, wins)
    likelihood = steps.of_episodes if hasattr(policy, "lstm_actor") else steps.of_rows
    # The model's own optimiser keeps the moments of its own loss.
    optimiser = torch.optim.Adam(policy.parameters(), lr=_LEARNING_RATE)
    policy.set_training_mode(True)
    for _ in range(-(-samples // _MINIBATCH)):
        optimiser.zero_grad()
        (-likelihood().mean()).backward()
        optimiser.step()
    optimiser.zero_grad()
    policy.set_training_mode(False)


class _Steps:
    """The steps of all the wins. Each method gives the log-likelihoods of a random minibatch."""

    def __init__(self, model: Any, wins: list[Trajectory]) -> None:
        self._policy = model.policy
        self._random = np.random.default_rng([model.seed or 0, model.num_timesteps])
        self._observations = stack([seen for win in wins for seen in win.observations[:-1]])
        self._actions = np.concatenate([win.actions for win in wins]).astype(np.float32)
        if not isinstance(model.action_space, spaces.Discrete):
            self._actions = self._actions.reshape(len(self._actions), -1)
        self._lengths = np.array([len(win) for win in wins])
        self._starts = self._lengths.cumsum() - self._lengths

    def of_rows(self) -> torch.Tensor:
        return self._evaluate(self._random.integers(len(self._actions), size=_MINIBATCH))

    def of_episodes(self) -> torch.Tensor:
        """Whole wins, each padded to the longest by repeating its last step."""
        count = int(np.ceil(_MINIBATCH / self._lengths.mean()))
        chosen = self._random.integers(len(self._lengths), size=count)
        starts, lengths = self._starts[chosen, None], self._lengths[chosen, None]
        steps = np.arange(lengths.max())
        rows = (starts + np.minimum(steps, lengths - 1)).ravel()
        device, (layers, _, hidden) = self._policy.device, self._policy.lstm_hidden_state_shape
        state = (torch.zeros(layers, count, hidden, device=device),) * 2
        no_resets = torch.zeros(len(rows), device=device)
        padded = self._evaluate(rows, SimpleNamespace(pi=state, vf=state), no_resets)
        return padded[torch.as_tensor((steps < lengths).ravel(), device=device)]

    def _evaluate(self, rows: Array, *memory: Any) -> torch.Tensor:
        device = self._policy.device
        observations = obs_as_tensor(take(self._observations, rows), device)
        actions = torch.as_tensor(self._actions[rows], device=device)
        return self._policy.evaluate_actions(observations, actions, *memory)[1]
