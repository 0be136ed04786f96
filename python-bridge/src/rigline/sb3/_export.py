"""Exports a Stable-Baselines3 model, with all that happens around its network in `predict`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.preprocessing import preprocess_obs

from rigline._errors import RiglineError
from rigline.sb3._layers import (
    ActorHalf,
    Apply,
    FixedSpread,
    LearntSpread,
    Lstm,
    Mask,
    Pipeline,
    StateDependent,
)
from rigline.sb3._observations import observation_layers
from rigline.sb3._vec_env import VecEnv
from rigline.sb3._wrapped import training_env
from rigline.torch._export import export

Layers = list[torch.nn.Module]

_LIBRARIES = ("stable_baselines3", "sb3_contrib")
# A subclass that overrides one of these acts in a way that the export would miss.
_ACTING = (
    "predict",
    "_predict",
    "get_distribution",
    "_get_action_dist_from_latent",
    "_process_sequence",
    "obs_to_tensor",
)
# How PyTorch's warnings start, where code turns a tensor into a number, a bool or an array.
_LEAVES_THE_TRACE = "Converting a tensor"
# At a rate of 1 the logits would no longer say which action is the greedy one.
_MAX_EXPLORATION = 0.999


def export_onnx(
    model: BaseAlgorithm, path: str | os.PathLike[str] | None = None, *, env: Any = None
) -> bytes:
    """Exports a model of Stable-Baselines3 or sb3-contrib as a policy that the server can run.

    The policy takes the environment's own observations, and gives its own actions. An LSTM and
    `VecFrameStack` become recurrent state, and MaskablePPO takes the input `action_mask`.

    Args:
        model: The model, of any algorithm but ARS.
        path: A file to write it to as well.
        env: The `VecEnv` that it trained on, with its wrappers. By default, the model's.

    Returns:
        The ONNX bytes.

    Raises:
        RiglineError: `invalid_policy` for a policy or a `VecEnv` wrapper that cannot be exported.

    Example:
        >>> curriculum.end_epoch(rigline.sb3.export_onnx(model))
    """
    env = training_env(model, env)
    policy = model.policy
    known = _library_class(policy, _NETWORKS)
    if known is None or _overrides_acting(policy, known):
        raise _cannot_export(policy)
    if _overrides_acting(model, _library_class(model)):
        raise _cannot_export(model)
    network = _NETWORKS[known.__name__](model, env)
    preprocess = partial(
        preprocess_obs,
        observation_space=policy.observation_space,
        normalize_images=policy.normalize_images,
    )
    module = Pipeline([*observation_layers(env), Apply(preprocess), *network])
    base = env.unwrapped
    if isinstance(base, VecEnv):
        observations = base._served.single_observation_space
        actions = base._served.single_action_space
    else:
        observations, actions = base.observation_space, base.action_space
    squash = policy.squash_output
    return export(module, observations, actions, path, squash=squash, own_inputs=module.inputs)


def export_faithfully(model: BaseAlgorithm, env: Any) -> bytes:
    """Also refuses a network in which the trace took a value from its example for a constant."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", _LEAVES_THE_TRACE, torch.jit.TracerWarning)
        onnx = export_onnx(model, env=env)
    for each in caught:
        if str(each.message).startswith(_LEAVES_THE_TRACE):
            what = str(each.message).partition(" might ")[0]
            problem = f"{each.filename}:{each.lineno} cannot be traced: {what}."
            raise RiglineError("invalid_policy", problem)
        warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
    return onnx


def _library_class(value: Any, names: Collection[str] | None = None) -> type | None:
    """Its nearest base class in either library. Names stand for classes, as one may be absent."""
    for kind in type(value).__mro__:
        is_theirs = kind.__module__.partition(".")[0] in _LIBRARIES
        if is_theirs and (names is None or kind.__name__ in names):
            return kind
    return None


def _overrides_acting(value: Any, known: type | None) -> bool:
    kind = type(value)
    return any(getattr(kind, name, None) is not getattr(known, name, None) for name in _ACTING)


def _cannot_export(value: Any) -> RiglineError:
    return RiglineError(
        "invalid_policy",
        f"Cannot export a {type(value).__name__}, which chooses its actions in a way of its own. "
        "Use rigline.torch.export_onnx, or a Python policy.",
    )


def _actor_critic(model: Any, env: Any) -> Layers:
    policy = model.policy
    if policy.use_sde:
        head = StateDependent(policy.action_net, policy.action_dist, policy.log_std)
    elif hasattr(policy, "log_std"):
        head = FixedSpread(policy.action_net, policy.log_std)
    else:
        head = policy.action_net
    return [policy.pi_features_extractor, ActorHalf(policy.mlp_extractor), head]


def _recurrent(model: Any, env: Any) -> Layers:
    features, *rest = _actor_critic(model, env)
    return [features, Lstm(model.policy.lstm_actor), *rest]


def _maskable(model: Any, env: Any) -> Layers:
    policy, observations = model.policy, env.unwrapped.observation_space
    layers = [policy.pi_features_extractor, ActorHalf(policy.mlp_extractor), policy.action_net]
    # Where the observation has an input of that name, only the server's sampling obeys the mask.
    is_taken = isinstance(observations, spaces.Dict) and "action_mask" in observations.spaces
    if env.has_attr("action_masks") and not is_taken:
        layers.append(Mask(policy.action_net.out_features))
    if isinstance(model.action_space, spaces.MultiBinary):
        # It has a logit for each of a bit's two values.
        layers.append(Apply(lambda logits: logits[:, 1::2] - logits[:, ::2]))
    return layers


def _soft_actor(model: Any, env: Any) -> Layers:
    actor = model.policy.actor
    if actor.use_sde:
        head = StateDependent(actor.mu, actor.action_dist, actor.log_std)
    else:
        head = LearntSpread(actor.mu, actor.log_std)
    return [actor.features_extractor, actor.latent_pi, head]


def _deterministic_actor(model: Any, env: Any) -> Layers:
    # Its last layer is the tanh, which squashing puts back.
    return [model.policy.actor.features_extractor, *model.policy.actor.mu[:-1]]


def _q_network(model: Any, env: Any) -> Layers:
    network = model.policy.q_net
    return [network.features_extractor, network.q_net, _epsilon_greedy(model)]


def _quantile_network(model: Any, env: Any) -> Layers:
    network = model.policy.quantile_net
    shape = -1, network.n_quantiles, int(model.action_space.n)
    means = Apply(lambda quantiles: quantiles.reshape(shape).mean(1))
    return [network.features_extractor, network.quantile_net, means, _epsilon_greedy(model)]


def _epsilon_greedy(model: Any) -> Apply:
    """Logits that sample as DQN explores. Its Q-values, taken as logits, would be near uniform."""
    # The schedule sets the rate only once training has taken a step.
    rate = model.exploration_rate if model.num_timesteps else model.exploration_initial_eps
    rate, choices = min(float(rate), _MAX_EXPLORATION), int(model.action_space.n)

    def logits(values: torch.Tensor) -> torch.Tensor:
        greedy = torch.nn.functional.one_hot(values.argmax(1), choices).float()
        return ((1 - rate) * greedy + rate / choices).log()

    return Apply(logits)


#: For each kind of policy, the layers from a preprocessed observation to a distribution.
_NETWORKS: dict[str, Callable[[Any, Any], Layers]] = {
    "ActorCriticPolicy": _actor_critic,
    "RecurrentActorCriticPolicy": _recurrent,
    "MaskableActorCriticPolicy": _maskable,
    "SACPolicy": _soft_actor,
    "TQCPolicy": _soft_actor,
    "CrossQPolicy": _soft_actor,
    "TD3Policy": _deterministic_actor,
    "DQNPolicy": _q_network,
    "QRDQNPolicy": _quantile_network,
}
