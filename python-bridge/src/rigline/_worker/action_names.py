"""The names of a discrete environment's actions, where it follows a known convention."""

from contextlib import suppress
from enum import EnumMeta
from typing import Any

import gymnasium

from rigline._worker.introspection import layers


def action_names(env: Any) -> list[str]:
    """One name for each action from 0, or none at all."""
    space = env.action_space
    if not isinstance(space, gymnasium.spaces.Discrete) or space.start != 0:
        return []
    for layer in layers(env):
        if getattr(layer, "action_space", None) != space:
            break
        # Names are only a help to the designer, so a method that fails must not stop the load.
        with suppress(Exception):
            if len(names := _own_names(layer)) == space.n:
                return names
        # The names further in belong to other numbers.
        if isinstance(layer, gymnasium.ActionWrapper):
            break
    return []


def _own_names(layer: Any) -> list[str]:
    """Atari has the method, and MiniGrid the enum."""
    if hasattr(type(layer), "get_action_meanings"):
        return [str(name) for name in layer.get_action_meanings()]
    actions = vars(layer).get("actions")
    if not isinstance(actions, EnumMeta):
        return []
    return [actions(number).name for number in range(len(actions))]
