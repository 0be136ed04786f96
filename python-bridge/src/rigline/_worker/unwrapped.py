"""Reads a Gymnasium environment's own rewards, under wrappers that may reshape them."""

from typing import Any

import gymnasium
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from rigline._worker.describe import default_rule
from rigline._worker.introspection import layers

# Gymnasium's and MiniGrid's, which are no RewardWrapper.
_OTHER_SHAPING_WRAPPERS = ("NormalizeReward", "ActionBonus", "PositionBonus")
_STEPS_THAT_KEEP_REWARDS = [
    wrapper.step
    for wrapper in (
        gymnasium.Wrapper,
        gymnasium.ActionWrapper,
        gymnasium.ObservationWrapper,
        OrderEnforcing,
        PassiveEnvChecker,
        TimeLimit,
    )
]


class UnwrappedStep:
    """Stands in for one layer's `step`, and remembers what that returned."""

    def __init__(self, env: Any) -> None:
        self._step = env.step
        self.clear()

    def clear(self) -> None:
        self.reward = self.total = 0.0
        self.terminated = False

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        result = self._step(*args, **kwargs)
        self.reward, self.terminated = float(result[1]), bool(result[2])
        self.total += self.reward
        return result


def judged_layer(env: Any, chosen_rule: Any) -> Any:
    """The layer whose rewards the success rule reads, or None if the outermost will do.

    A family's rule reads the innermost. Any other reads what lies under the wrappers that shape
    rewards, since a wrapper of the user's may be what defines the task.
    """
    wrappers = [layer for layer in layers(env) if isinstance(layer, gymnasium.Wrapper)]
    family = default_rule(env)
    if family is not None and chosen_rule in (None, family):
        changes_steps = any(type(each).step not in _STEPS_THAT_KEEP_REWARDS for each in wrappers)
        return env.unwrapped if changes_steps else None
    shaping = [each for each in wrappers if _shapes_rewards(each)]
    return shaping[-1].env if shaping and chosen_rule is not None else None


def _shapes_rewards(wrapper: Any) -> bool:
    return isinstance(wrapper, gymnasium.RewardWrapper) or any(
        kind.__name__ in _OTHER_SHAPING_WRAPPERS for kind in type(wrapper).__mro__
    )


def watch(layer: Any) -> None:
    layer.step = UnwrappedStep(layer)


def unwrapped_step(env: Any) -> UnwrappedStep | None:
    """What `watch` put on one of this environment's layers, if it did."""
    return next((each.step for each in layers(env) if isinstance(each.step, UnwrappedStep)), None)
