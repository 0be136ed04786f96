"""The one learner: PPO, which can also clone demonstrations."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from .kernels import Array
from .network import Network

LANES, HORIZON, PASSES, MINIBATCH = 64, 32, 4, 256
TRACE_DECAY, CLIP, ENTROPY_BONUS = 0.95, 0.2, 0.01
CLONING_UPDATES = 500


@dataclass
class Rollout:
    """Arrays of steps by lanes. `codes` has one more step: where the lanes stand now."""

    codes: Array
    actions: Array
    rewards: Array
    ended: Array
    # The episodes that only ran out of time, and their last observations, in order.
    cut: Array
    cut_codes: list[Array]


class Learner:
    def __init__(
        self,
        space: spaces.Space[Any],
        actions: int,
        discount: float,
        seed: int,
        largest_reward: float = 1,
    ) -> None:
        self._random = np.random.default_rng(seed)
        self._actions, self._discount, self._largest_reward = actions, discount, largest_reward
        self.network = Network(space, actions, self._random)

    def collect(self, envs: Any, codes: Array, must_stop: Callable[[int], bool]) -> Rollout:
        """Plays HORIZON steps on every lane, or until `must_stop(steps played)`."""
        network, steps, seen = self.network, [], [codes]
        cut_codes: list[Array] = []
        for noise in self._random.gumbel(size=(HORIZON, LANES, self._actions)):
            actions = (network.outputs(seen[-1])[:, :-1] + noise).argmax(axis=1)
            observations, rewards, terminated, truncated, infos = envs.step(actions)
            seen.append(network.codes(observations))
            steps.append((actions, rewards, terminated, truncated))
            if "final_obs" in infos:
                cut_codes += map(network.code, infos["final_obs"][truncated & ~terminated])
            if must_stop(LANES * len(steps)):
                break
        actions, rewards, terminated, truncated = map(np.stack, zip(*steps, strict=True))
        ended, cut = terminated | truncated, truncated & ~terminated
        return Rollout(np.stack(seen), actions, rewards, ended, cut, cut_codes)

    def update(self, rollout: Rollout) -> Array:
        """Learns from a rollout, and returns its advantages."""
        size = rollout.actions.size
        codes = rollout.codes.reshape(size + LANES, -1)
        outputs = self.network.outputs(codes)
        advantages = self._advantages(rollout, outputs[:, -1].reshape(-1, LANES))
        actions = rollout.actions.ravel()
        taken = log_softmax(outputs[:size, :-1])[np.arange(size), actions]
        columns = actions, taken, advantages.ravel(), advantages.ravel() + outputs[:size, -1]
        for _ in range(PASSES):
            for rows in np.array_split(self._random.permutation(size), -(-size // MINIBATCH)):
                slope = partial(ppo_slope, *(column[rows] for column in columns))
                self.network.backpropagate(codes[rows], slope)
                self.network.descend()
        return advantages

    def clone(self, codes: Array, actions: Array) -> None:
        for rows in self._random.integers(len(codes), size=(CLONING_UPDATES, MINIBATCH)):
            self.network.backpropagate(codes[rows], partial(cloning_slope, actions[rows]))
            self.network.descend()
        self.network.forget_moments()

    def _advantages(self, rollout: Rollout, values: Array) -> Array:
        rewards = (rollout.rewards / self._largest_reward).astype(np.float32)
        if rollout.cut_codes:
            last_values = self.network.outputs(np.stack(rollout.cut_codes))[:, -1]
            rewards[rollout.cut] += self._discount * last_values
        kept = np.float32(self._discount) * ~rollout.ended
        advantages: Array = rewards + kept * values[1:] - values[:-1]
        for t in reversed(range(len(rewards) - 1)):
            advantages[t] += TRACE_DECAY * kept[t] * advantages[t + 1]
        return advantages


def ppo_slope(
    actions: Array, taken: Array, advantages: Array, returns: Array, outputs: Array
) -> Array:
    """Of the clipped surrogate, half the value's squared error, and the entropy bonus."""
    rows, log_chances = np.arange(len(actions)), log_softmax(outputs[:, :-1])
    chances, ratio = np.exp(log_chances), np.exp(log_chances[rows, actions] - taken)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    is_clipped = np.where(advantages > 0, ratio > 1 + CLIP, ratio < 1 - CLIP)
    pull = advantages * ratio * ~is_clipped
    entropy = -(chances * log_chances).sum(axis=1, keepdims=True)
    slope = np.empty_like(outputs)
    slope[:, :-1] = chances * (pull[:, None] + ENTROPY_BONUS * (log_chances + entropy))
    slope[rows, actions] -= pull
    slope[:, -1] = outputs[:, -1] - returns
    return slope / len(actions)


def cloning_slope(actions: Array, outputs: Array) -> Array:
    """Of the cross-entropy with the demonstrated actions."""
    slope = np.zeros_like(outputs)
    slope[:, :-1] = np.exp(log_softmax(outputs[:, :-1]))
    slope[np.arange(len(actions)), actions] -= 1
    return slope / len(actions)


def log_softmax(logits: Array) -> Array:
    # NumPy reduces short rows slowly, so work on columns.
    shifted = np.ascontiguousarray(logits.T)
    shifted = shifted - shifted.max(axis=0)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=0))).T
