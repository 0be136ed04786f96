"""The fingerprint of the environment that a worker has loaded."""

import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from rigline._adapters.envharness import Actionable
from rigline._fingerprint.code import CodeWalk
from rigline._fingerprint.origins import is_own_file, is_own_module
from rigline._worker import introspection

_imports_began = time.time()


class Fingerprint(dict[str, str]):
    """Takes the place of the environment when the server loads one only for its fingerprint."""


def environment_fingerprint(
    load: Callable[[], tuple[Any, Any]], kwargs: Mapping[str, Any], unknown_parts: list[str]
) -> Fingerprint:
    """`load` gives the factory, and an environment that it built."""
    parts, observed = _inspect(load, kwargs)
    if observed and _own_modules():
        # Episodes in this worker may have changed that state, so it is read from a new import.
        parts = {name: digest for name, digest in parts.items() if name not in observed}
        modules = _forget_own_modules()
        try:
            parts, _ = _inspect(load, kwargs)
        except Exception:
            # Some modules can be imported only once in a process.
            sys.modules.update(modules)
    return Fingerprint({name: it for name, it in parts.items() if name not in unknown_parts})


def _inspect(
    load: Callable[[], tuple[Any, Any]], kwargs: Mapping[str, Any]
) -> tuple[dict[str, str], set[str]]:
    """Builds an environment, and returns its fingerprint and the parts that running may change."""
    factory, env = load()
    try:
        return _parts(factory, kwargs, env)
    finally:
        with suppress(Exception):
            env.close()


def _parts(factory: Any, kwargs: Mapping[str, Any], env: Any) -> tuple[dict[str, str], set[str]]:
    layers = list(introspection.layers(env))
    if isinstance(env, Actionable):
        layers.append(env._env)
    classes = [type(layer) for layer in layers]
    own = [kind for kind in classes if is_own_module(kind.__module__)]
    roots = {"the factory": factory, "env_kwargs": kwargs, "the environment's classes": own}
    spec = getattr(layers[-1], "spec", None)
    if registered := gymnasium.registry.get(getattr(spec, "id", "")):
        creator = registered.entry_point
        roots[f"the registration of {registered.id}"] = (
            load_env_creator(creator) if isinstance(creator, str) else creator,
            registered.kwargs,
            registered.max_episode_steps,
            [(each.entry_point, each.kwargs) for each in registered.additional_wrappers],
        )
    modules = {base.__module__ for kind in classes for base in kind.__mro__}
    # Gymnasium's version counts for its own environments, and not for its base classes.
    modules = {name for name in modules if not name.startswith("gymnasium.") or ".envs." in name}
    modules.add(str(getattr(factory, "__module__", "builtins")))
    entry_points = {name for kind in own for name in dir(kind) if not name.startswith("_")}
    walk = CodeWalk(entry_points)
    return walk.fingerprint(roots, layers, modules), walk.observed_state


def forget_edited_modules() -> None:
    """A worker outlives its loads. After an edit, the user's modules are imported afresh."""
    if was_edited_since(_imports_began):
        _forget_own_modules()


def _forget_own_modules() -> dict[str, Any]:
    global _imports_began
    _imports_began = time.time()
    return {name: sys.modules.pop(name) for name in _own_modules()}


def was_edited_since(moment: float) -> bool:
    return any(file.exists() and file.stat().st_mtime > moment for file in _own_modules().values())


def _own_modules() -> dict[str, Path]:
    return {
        name: Path(file)
        for name, module in list(sys.modules.items())
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str)
        and file.endswith(".py")
        and is_own_file(file)
    }
