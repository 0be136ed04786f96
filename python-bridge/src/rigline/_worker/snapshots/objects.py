"""Finds objects among an environment's members, and the paths that lead to them in any copy."""

from __future__ import annotations

import copyreg
import gc
import importlib
import io
import logging
import tempfile
import threading
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from functools import lru_cache, partial
from itertools import islice
from pathlib import PurePath
from types import BuiltinMethodType, CellType, FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

import gymnasium
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker

from rigline._worker.generators import is_global
from rigline._worker.introspection import names_of

_T = TypeVar("_T")

#: A text is an attribute's name, and a tuple holds a key or an index.
Path = tuple[str | tuple[Any], ...]

#: A container with more items than this is taken to hold items of a few kinds.
LONG = 64
CONTAINERS = (dict, list, tuple, deque, set, frozenset)

_MAX_DEPTH = 24
_MAX_NESTING = 5
#: A container whose first items hold nothing of interest is not read further.
_SAMPLED_ITEMS = 1024
_ATOMS = (type(None), int, float, complex, str, bytes, range, np.generic, Enum, PurePath, uuid.UUID)
_RESOURCES = (
    ModuleType,
    io.IOBase,
    logging.Logger,
    tempfile.TemporaryDirectory,
    weakref.finalize,
    type(threading.Lock()),
    type(threading.RLock()),
    threading.Condition,
    threading.Event,
    type(lru_cache(id)),
    np.memmap,
)
_DRAWING_TOOLS = {
    "pygame.Surface",
    "pygame.Clock",
    "pygame.Font",
    "matplotlib.Artist",
    "gymnasium.MujocoRenderer",
}
_FAMILIES = {"mujoco.MjData": "mujoco", "mujoco.MjModel": "mujoco", "ale_py.ALEInterface": "atari"}
#: Gymnasium's record of how an environment was made.
_DESCRIPTIONS = {"spec", "_cached_spec", "_saved_kwargs", "_ezpickle_args", "_ezpickle_kwargs"}
_SPACE_MEMBERS = ("_np_random", "spaces")


def per_class(question: Callable[[type], _T]) -> Callable[[type], _T]:
    """Remembers the answers, since each is asked for every object."""
    return lru_cache(maxsize=4096)(question)


@per_class
def is_atom(kind: type) -> bool:
    return issubclass(kind, _ATOMS)


@per_class
def is_resource(kind: type) -> bool:
    """Whether its objects, such as locks and windows, hold no state of an episode."""
    return issubclass(kind, _RESOURCES) or not _DRAWING_TOOLS.isdisjoint(names_of(kind))


@per_class
def family_of(kind: type) -> Any:
    """The module that knows the state of a native simulator's object, or None."""
    names = (_FAMILIES[name] for name in names_of(kind) if name in _FAMILIES)
    return next((importlib.import_module(f"rigline._adapters.{name}") for name in names), None)


@per_class
def is_plain(kind: type) -> bool:
    """Whether its objects have no state but their attributes."""
    makers = (vars(each).get("__new__") for each in kind.__mro__[:-1])
    return all(maker is None or isinstance(maker, staticmethod) for maker in makers)


def members_of(holder: Any) -> dict[str, Any]:
    """Its attributes that may hold an episode's state."""
    kind = type(holder)
    if kind in (OrderEnforcing, PassiveEnvChecker):
        return {"env": holder.env}
    if issubclass(kind, gymnasium.Space):
        return {name: value for name, value in vars(holder).items() if name in _SPACE_MEMBERS}
    members = dict(vars(holder)) if kind.__dictoffset__ else {}
    for name in _slots_of(kind):
        try:
            members[name] = object.__getattribute__(holder, name)
        except (AttributeError, ValueError):
            continue
    if issubclass(kind, gymnasium.Env):
        for name in _DESCRIPTIONS:
            members.pop(name, None)
    return members


@per_class
def _slots_of(kind: type) -> Sequence[str]:
    return ["cell_contents"] if kind is CellType else copyreg._slotnames(kind)  # type: ignore[attr-defined]


def set_member(holder: Any, name: str, value: Any) -> None:
    if name in _slots_of(type(holder)):
        object.__setattr__(holder, name, value)
    else:
        vars(holder)[name] = value


def items_of(container: Any) -> Iterable[tuple[Any, Any]]:
    return container.items() if isinstance(container, dict) else enumerate(container)


def _are_atoms(items: list[Any], nested: bool) -> bool:
    """With `nested`, short containers of atoms count too, such as a table of transitions.

    It reads a whole level at a time, which is many times quicker than a walk.
    """
    for _ in range(_MAX_NESTING):
        kinds = {kind for kind in set(map(type, items)) if not is_atom(kind)}
        if not kinds:
            return True
        if not nested or not kinds <= {dict, list, tuple}:
            return False
        containers = [item for item in items if type(item) in kinds]
        if max(map(len, containers)) > LONG or len(containers) > LONG * LONG:
            return False
        items = gc.get_referents(*containers)
    return False


def _children(parent: Any) -> Iterable[tuple[Any, Any]]:
    kind = type(parent)
    if issubclass(kind, (dict, list, tuple, deque)):
        values = parent.values() if issubclass(kind, dict) else parent
        if _are_atoms(list(islice(values, _SAMPLED_ITEMS)), nested=len(parent) <= LONG):
            return ()
        return (((key,), value) for key, value in items_of(parent))
    if kind is FunctionType:
        return [("__closure__", parent.__closure__)]
    if kind in (MethodType, BuiltinMethodType):
        return [("__self__", parent.__self__)]
    if kind is partial:
        return [(name, getattr(parent, name)) for name in ("func", "args", "keywords")]
    if is_resource(kind) or is_global(parent) or not (is_plain(kind) or kind is CellType):
        return ()
    return members_of(parent).items()


def walk(roots: Sequence[Any], visit: Callable[[Any, Path], bool], known: Iterable[int]) -> None:
    """Visits each object once, apart from atoms and those whose ids are `known`.

    `visit` says whether the object is of interest. In a long container, the first item of each
    type stands for the rest if nothing under it is.
    """
    seen = set(known)

    def explore(children: Iterable[tuple[Any, Any]], path: Path, is_long: bool) -> bool:
        interest: dict[type, bool] = {}
        # Siblings come before what lies under them, so that each object gets a short path.
        waiting = []
        for count, (step, child) in enumerate(children):
            if count == _SAMPLED_ITEMS and not any(interest.values()):
                break
            kind = type(child)
            if is_atom(kind) or id(child) in seen or (is_long and interest.get(kind) is False):
                continue
            seen.add(id(child))
            interest[kind] = visit(child, (*path, step)) or interest.get(kind, False)
            if is_long:
                interest[kind] |= descend(child, (*path, step))
            else:
                waiting.append((child, (*path, step)))
        return any([*(descend(*each) for each in waiting), *interest.values()])

    def descend(parent: Any, path: Path) -> bool:
        is_long = issubclass(type(parent), CONTAINERS) and len(parent) > LONG
        return len(path) < _MAX_DEPTH and explore(_children(parent), path, is_long)

    explore((((index,), root) for index, root in enumerate(roots)), (), False)


def follow(roots: Sequence[Any], path: Path) -> Any:
    """The object at the path, or None where there is none."""
    found: Any = roots
    try:
        for step in path:
            is_item = isinstance(step, tuple)
            found = found[step[0]] if is_item else object.__getattribute__(found, str(step))
    except (AttributeError, LookupError, TypeError, ValueError):
        return None
    return found
