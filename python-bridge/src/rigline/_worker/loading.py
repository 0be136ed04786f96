"""Finds the function that builds an environment."""

from __future__ import annotations

import importlib
import inspect
import re
import sys
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import gymnasium

from rigline._adapters import ADAPTERS
from rigline._adapters.envharness import Actionable, is_actionable
from rigline._errors import RiglineError, invalid
from rigline._wire.callables import changed_state_in, unpack_callable
from rigline._wire.messages import pb, worker_pb
from rigline._wire.tagged_json import loads
from rigline._worker.fingerprint import environment_fingerprint, forget_edited_modules
from rigline._worker.introspection import names_of
from rigline.environment import AgentEnvironment

_ENV_ATTRIBUTES = ("reset", "step", "observation_space", "action_space")
_MULTI_AGENT_CLASSES = {"pettingzoo.AECEnv", "pettingzoo.ParallelEnv", "ray.MultiAgentEnv"}


def find_factory(load: worker_pb.Load) -> Callable[..., Any]:
    """The factory may be given typed JSON, to use in place of the load's arguments."""
    ref = load.environment
    forget_edited_modules()
    if not load.fingerprint:
        return _builder(load, _resolve(ref))

    def load_and_build() -> tuple[Any, Any]:
        make = _resolve(ref)
        return make, _builder(load, make)()

    unknown = changed_state_in(ref.python_callable) if ref.python_callable else []
    return lambda _="": environment_fingerprint(
        load_and_build, loads(ref.kwargs_json or "{}"), unknown
    )


def _builder(load: worker_pb.Load, make: Any) -> Callable[..., Any]:
    ref = load.environment

    def build(own_kwargs: str = "") -> Any:
        # Parsed for each copy, so that copies never share a mutable argument.
        kwargs = loads(own_kwargs or ref.kwargs_json or "{}")
        reset_options = kwargs.pop("reset_options", {}) if _is_actionable(make) else {}
        try:
            if load.render_mode and _takes_render_mode(ref.id, make):
                env = _make_to_render(make, kwargs, load.render_mode)
            else:
                env = make(**kwargs)
        except (gymnasium.error.UnregisteredEnv, gymnasium.error.DeprecatedEnv) as error:
            raise _unknown(ref.id, str(error)) from None
        except gymnasium.error.DependencyNotInstalled as error:
            raise _unknown(ref.id, f"{error} (for {sys.executable})") from None
        except ModuleNotFoundError as error:
            raise _missing(ref.id, error) from None
        if isinstance(env, AgentEnvironment):
            return env
        if _is_actionable(type(env)):
            return Actionable(env, reset_options)
        if _has_several_agents(env):
            raise invalid(
                f"{ref.id} is an environment for several agents, which Rigline does not support. "
                "To train one of them, wrap it in a gymnasium.Env whose step plays the others."
            )
        if isinstance(env, gymnasium.vector.VectorEnv) or not all(
            hasattr(env, name) for name in _ENV_ATTRIBUTES
        ):
            raise invalid(
                f"{ref.id} returned {env!r:.200}, "
                "not a gymnasium.Env, an AgentEnvironment or an ActionableEnv.",
            )
        return env

    return build


def _make_to_render(make: Any, kwargs: dict[str, Any], mode: str) -> Any:
    """Where a factory has no such argument, the mode is set on the environment that it returns."""
    try:
        return make(**{**kwargs, "render_mode": mode})
    except TypeError as error:
        if not re.search(r"keyword argument 'render_mode'|takes no arguments", str(error)):
            raise
    env = make(**kwargs)
    if isinstance(env, gymnasium.Env):
        if mode not in env.metadata.get("render_modes", ()):
            raise invalid(
                f"{type(env.unwrapped).__name__} cannot render {mode!r}. Give it a render() "
                "method, and list that mode in its metadata's render_modes."
            )
        env.unwrapped.render_mode = mode
    return env


def is_known_to_share_nothing(ref: pb.EnvironmentRef) -> bool:
    """Rigline's adapters and Gymnasium's and MiniGrid's own environments."""
    scheme, _, name = ref.id.partition(":")
    spec = gymnasium.registry.get(name.rpartition(":")[2]) if scheme == "gym" else None
    is_stock = spec and str(spec.entry_point).startswith(("gymnasium.envs.", "minigrid.envs"))
    return scheme in ADAPTERS or bool(spec and is_stock and not spec.additional_wrappers)


def _resolve(ref: pb.EnvironmentRef) -> Any:
    scheme, _, name = ref.id.partition(":")
    try:
        if ref.python_callable:
            return unpack_callable(ref.python_callable)
        if scheme == "gym":
            return _gym_factory(ref.id, name)
        if scheme == "py":
            return _module_factory(ref.id, name)
        if scheme in ADAPTERS:
            return _adapter_factory(ref.id, ADAPTERS[scheme], name)
    except ModuleNotFoundError as error:
        raise _missing(ref.id, error) from None
    raise _unknown(ref.id, "A Python environment's id is gym:ID or py:module:factory.")


def _has_several_agents(env: Any) -> bool:
    return not _MULTI_AGENT_CLASSES.isdisjoint(names_of(type(env)))


def _is_actionable(kind: Any) -> bool:
    return is_actionable(kind) and not issubclass(kind, gymnasium.Env)


def _takes_render_mode(env_id: str, make: Any) -> bool:
    """An agent environment renders text whenever it is asked."""
    is_agent_class = isinstance(make, type) and issubclass(make, AgentEnvironment)
    return not (is_agent_class or _is_actionable(make)) and env_id.partition(":")[0] not in ADAPTERS


def _adapter_factory(env_id: str, factory: str, name: str) -> Any:
    adapter = _module_factory(env_id, f"rigline._adapters.{factory}")

    def make(**kwargs: Any) -> Any:
        try:
            inspect.signature(adapter).bind(name, **kwargs)
        except TypeError as error:
            known = ", ".join(list(inspect.signature(adapter).parameters)[1:]) or "none"
            raise invalid(f"env_kwargs: {env_id} {error}. It takes: {known}.") from None
        return adapter(name, **kwargs)

    return make


def _gym_factory(env_id: str, name: str) -> Any:
    module, _, registered = name.rpartition(":")
    if module:
        _import(module)
    elif registered.lower().startswith(("minigrid-", "babyai-")):
        _import("minigrid")
    try:
        gymnasium.envs.registration.parse_env_id(registered)
    except gymnasium.error.Error as error:
        raise _unknown(env_id, str(error)) from None
    return partial(gymnasium.make, registered)


def _module_factory(env_id: str, name: str) -> Any:
    module, _, attribute = name.partition(":")
    if not module or not attribute:
        raise _unknown(env_id, "Write it as py:module:factory.")
    imported = _import(module)
    try:
        factory = reduce(getattr, attribute.split("."), imported)
    except AttributeError as error:
        raise _unknown(env_id, f"{error}.") from None
    if not callable(factory):
        raise _unknown(env_id, f"{attribute} is not callable.")
    return factory


def _import(module: str) -> Any:
    # A worker outlives its loads, and the file may be newer than the worker.
    importlib.invalidate_caches()
    return importlib.import_module(module)


def _unknown(env_id: str, cause: str) -> RiglineError:
    return RiglineError("unknown_environment", f"Cannot load {env_id}: {cause}")


def _missing(env_id: str, error: ModuleNotFoundError) -> RiglineError:
    if (extra := env_id.partition(":")[0]) in ADAPTERS:
        install = f'{sys.executable} -m pip install "rigline[{extra}]"'
        return _unknown(env_id, f"No module named {error.name!r}. Run: {install}")
    package = (error.name or "PACKAGE").partition(".")[0]
    return _unknown(
        env_id,
        f"{error}. Install its package (`{sys.executable} -m pip install {package}`, "
        "if it has that name), or put your own module's folder on PYTHONPATH.",
    )
