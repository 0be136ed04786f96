"""What an environment says about itself."""

import json
from typing import Any

import gymnasium

from rigline._errors import invalid
from rigline._wire.messages import pb
from rigline._wire.space_codec import encode_space
from rigline._wire.tagged_json import dumps_plain, dumps_typed
from rigline._worker.action_names import action_names
from rigline._worker.fingerprint import Fingerprint
from rigline._worker.introspection import layers, names_of

_MINIGRID = "minigrid.MiniGridEnv"
_SUCCESS_RULES: dict[str, Any] = {
    "gymnasium.CartPoleEnv": "truncated",
    _MINIGRID: "positive_reward",
    "gymnasium.FrozenLakeEnv": "positive_reward",
    "gymnasium.BlackjackEnv": "positive_reward",
    "gymnasium.TaxiEnv": "terminated",
    "gymnasium.CliffWalkingEnv": "terminated",
    "gymnasium.MountainCarEnv": "terminated",
    "gymnasium.Continuous_MountainCarEnv": "terminated",
    "gymnasium.AcrobotEnv": "terminated",
    "gymnasium.LunarLander": {"return_at_least": 200},
    "gymnasium.BipedalWalker": {"return_at_least": 300},
}


def describe(env: Any) -> pb.Description:
    if isinstance(env, Fingerprint):
        return pb.Description(metadata_json=json.dumps(env))
    stack = list(layers(env))
    bare = stack[-1]
    spec = getattr(env, "spec", None)
    name = spec.id if spec else type(bare).__name__
    rule = default_rule(env)
    try:
        observation_space, action_space = map(
            encode_space, (env.observation_space, env.action_space)
        )
    except ValueError as error:
        raise invalid(f"Cannot serve {name}: {error}.") from None
    return pb.Description(
        name=name,
        observation_space=observation_space,
        action_space=action_space,
        action_names=action_names(env),
        step_limit=_step_limit(stack, spec),
        metadata_json=dumps_typed(dict(getattr(env, "metadata", None) or {})),
        success_json=dumps_plain(rule) if rule else "",
        render_mode=getattr(env, "render_mode", None) or "",
        has_state_view=state_view_of(env) is not None,
    )


def default_rule(env: Any) -> Any:
    """The known success rule of the environment's family, or None."""
    *_, bare = layers(env)
    rule = next((_SUCCESS_RULES[c] for c in names_of(type(bare)) if c in _SUCCESS_RULES), None)
    spec = getattr(env, "spec", None) if isinstance(rule, dict) else None
    if spec and spec.reward_threshold is not None:
        return {"return_at_least": spec.reward_threshold}
    return rule


def state_view_of(env: Any) -> Any:
    """The outermost `state_view` method in the wrapper stack, or None."""
    offered = (getattr(layer, "state_view", None) for layer in layers(env))
    return next(filter(callable, offered), None)


def _step_limit(stack: list[Any], spec: Any) -> int:
    time_limits = (layer for layer in stack if isinstance(layer, gymnasium.wrappers.TimeLimit))
    limits = [layer._max_episode_steps for layer in time_limits]
    if spec and spec.max_episode_steps:
        limits.append(spec.max_episode_steps)
    if not limits and _MINIGRID in names_of(type(stack[-1])):
        limits.append(stack[-1].max_steps)
    return int(min(*limits, 2**32 - 1)) if limits else 0
