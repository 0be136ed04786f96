"""Looks at the layers, classes and code that an environment is made of."""

from collections.abc import Iterator
from types import CodeType
from typing import Any

import gymnasium

#: Where Gymnasium's wrappers, EnvHarness's harnesses and most others keep what they wrap.
_INNER_NAMES = ("env", "_env", "inner")


def layers(env: Any) -> Iterator[Any]:
    """Gymnasium's wrappers from the outside in, and then the bare environment."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env
    yield env


def keep_attributes_quick(env: Any) -> None:
    """Call it once `vars` has read the layers, which in Python 3.11 slows their every attribute.

    `popitem` gives a dict a table of its own, which is quick again. Its contents stay as they are.
    """
    for layer in layers(env):
        if type(members := getattr(layer, "__dict__", None)) is dict:
            members["_rigline_unused"] = None
            members.popitem()


def layers_of(env: Any) -> list[Any]:
    """As `layers`, but it also looks inside wrappers that are not Gymnasium's."""
    layers = [env]
    for layer in layers:
        for name in _INNER_NAMES:
            inner = getattr(layer, "__dict__", {}).get(name)
            if hasattr(inner, "step") and not any(inner is known for known in layers):
                layers.append(inner)
    return layers


def declared_own_process(env: Any) -> bool | None:
    """True if any layer asks for a process of its own, and None if no layer says."""
    values = (getattr(layer, "own_process", None) for layer in layers_of(env))
    return max((bool(value) for value in values if value is not None), default=None)


def names_of(kind: type) -> list[str]:
    """Names a class and its bases as "package.Name", to recognise them without importing them."""
    modules = ((str(getattr(each, "__module__", "")), each) for each in kind.__mro__)
    return [f"{module.partition('.')[0]}.{each.__name__}" for module, each in modules]


def names_in(code: CodeType) -> Iterator[str]:
    """Lists the globals and attributes that the code names, in nested functions too."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)
