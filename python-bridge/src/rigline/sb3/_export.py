"""Exports a Stable-Baselines3 model, with all that happens around its network in `predict`."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.utils import check_for_correct_spaces
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import LOG_STD_MAX, LOG_STD_MIN, SACPolicy
from stable_baselines3.td3.policies import TD3Policy

from rigline._errors import RiglineError, invalid
from rigline.sb3._observations import Step, observation_steps
from rigline.sb3._vec_env import VecEnv
from rigline.torch._export import export

# A subclass that overrides one of these acts in a way that the export would miss.
_ACTING = (
    "predict",
    "_predict",
    "get_distribution",
    "_get_action_dist_from_latent",
    "obs_to_tensor",
)
# At a rate of 1 the logits would no longer say which action is the greedy one.
_MAX_EXPLORATION = 0.999


def export_onnx(
    model: BaseAlgorithm, path: str | os.PathLike[str] | None = None, *, env: Any = None
) -> bytes:
    """Exports a PPO, A2C, DQN, SAC, TD3 or DDPG model as a policy that the server can run.

    The policy takes the environment's own observations, and gives its own actions.

    Args:
        model: The model.
        path: A file to write it to as well.
        env: The `VecEnv` that it trained on, with its wrappers. By default, the model's.

    Returns:
        The ONNX bytes.

    Raises:
        RiglineError: `invalid_policy` for a policy or a `VecEnv` wrapper that cannot be exported.

    Example:
        >>> curriculum.end_epoch(rigline.sb3.export_onnx(model))
    """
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
    network, squash = _network(model)
    space, normalize_images = model.policy.observation_space, model.policy.normalize_images
    steps = [*observation_steps(env), lambda batch: preprocess_obs(batch, space, normalize_images)]
    module = torch.nn.Sequential(*map(_Apply, steps), network)
    base = env.unwrapped
    if isinstance(base, VecEnv):
        observations = base._served.single_observation_space
        actions = base._served.single_action_space
    else:
        observations, actions = base.observation_space, base.action_space
    return export(module, observations, actions, path, squash=squash, cast=False)


def _network(model: Any) -> tuple[torch.nn.Module, bool]:
    """From a preprocessed observation to a distribution, and whether its samples are squashed."""
    policy = model.policy
    if _acts_as(policy, ActorCriticPolicy):
        body = [policy.pi_features_extractor, _ActorHalf(policy.mlp_extractor)]
        if policy.use_sde:
            head = _StateDependent(policy.action_net, policy.action_dist, policy.log_std)
        elif hasattr(policy, "log_std"):
            head = _FixedSpread(policy.action_net, policy.log_std)
        else:
            head = policy.action_net
        return torch.nn.Sequential(*body, head), policy.squash_output
    if _acts_as(policy, SACPolicy):
        actor = policy.actor
        if actor.use_sde:
            head = _StateDependent(actor.mu, actor.action_dist, actor.log_std)
        else:
            head = _LearntSpread(actor.mu, actor.log_std)
        return torch.nn.Sequential(actor.features_extractor, actor.latent_pi, head), True
    if _acts_as(policy, TD3Policy):
        # Its last layer is the tanh, which squashing puts back.
        return torch.nn.Sequential(policy.actor.features_extractor, *policy.actor.mu[:-1]), True
    if _acts_as(policy, DQNPolicy):
        # The schedule sets the rate only once training has taken a step.
        rate = model.exploration_rate if model.num_timesteps else model.exploration_initial_eps
        rate, choices = min(float(rate), _MAX_EXPLORATION), int(model.action_space.n)
        head = _Apply(partial(_epsilon_greedy, rate, choices))
        return torch.nn.Sequential(policy.q_net.features_extractor, policy.q_net.q_net, head), False
    raise RiglineError(
        "invalid_policy",
        f"Cannot export a {type(policy).__name__}, only the policies of PPO, A2C, DQN, SAC, TD3 "
        "and DDPG. Use rigline.torch.export_onnx, or a Python policy.",
    )


def _acts_as(policy: Any, known: Any) -> bool:
    return isinstance(policy, known) and all(
        getattr(type(policy), name, None) is getattr(known, name, None) for name in _ACTING
    )


class _Apply(torch.nn.Module):
    """A step with no weights. The export copies weights to the CPU, and would miss a function's."""

    def __init__(self, step: Step) -> None:
        super().__init__()
        self.step = step

    def forward(self, batch: Any) -> Any:
        return self.step(batch)


class _ActorHalf(torch.nn.Module):
    def __init__(self, extractor: torch.nn.Module) -> None:
        super().__init__()
        self.extractor = extractor

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.extractor.forward_actor(features)


class _FixedSpread(torch.nn.Module):
    def __init__(self, mean: torch.nn.Module, log_std: torch.nn.Parameter) -> None:
        super().__init__()
        self.mean, self.log_std = mean, log_std

    def forward(self, latent: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.mean(latent), self.log_std


class _LearntSpread(torch.nn.Module):
    def __init__(self, mean: torch.nn.Module, log_std: torch.nn.Module) -> None:
        super().__init__()
        self.mean, self.log_std = mean, log_std

    def forward(self, latent: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.mean(latent), self.log_std(latent).clamp(LOG_STD_MIN, LOG_STD_MAX)


class _StateDependent(torch.nn.Module):
    """One step's distribution under gSDE. The correlation of its noise over steps is lost."""

    def __init__(self, mean: torch.nn.Module, distribution: Any, log_std: torch.Tensor) -> None:
        super().__init__()
        self.mean, self.epsilon = mean, distribution.epsilon
        self.variances = distribution.get_std(log_std).detach().cpu() ** 2

    def forward(self, latent: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.mean(latent), (latent**2 @ self.variances + self.epsilon).log() / 2


def _epsilon_greedy(rate: float, choices: int, values: torch.Tensor) -> torch.Tensor:
    """Logits that sample as DQN explores. Its Q-values, taken as logits, would be near uniform."""
    greedy = torch.nn.functional.one_hot(values.argmax(1), choices).float()
    return ((1 - rate) * greedy + rate / choices).log()
