"""The objects that an environment's code names, which all its copies share."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

import gymnasium

from rigline._worker.introspection import names_in
from rigline._worker.snapshots.objects import is_atom, is_plain, items_of, members_of

_LIBRARIES = {"gymnasium", "numpy", "scipy", "torch", "rigline", *sys.stdlib_module_names}
_MAX_OBJECTS = 20_000
_MAX_ITEMS = 2_000


class Constants:
    """A snapshot refers to these by name. So `room is EXIT` still holds after a restore, and a
    class that no module can import is found again.
    """

    def __init__(self, classes: Iterable[type]) -> None:
        self._classes = list(classes)
        self._by_name: dict[str, Any] = {}
        self.names: dict[int, str] = {}
        waiting: deque[tuple[str, Any]] = deque(
            (str(i), kind) for i, kind in enumerate(self._classes)
        )
        while waiting and len(self.names) < _MAX_OBJECTS:
            name, value = waiting.popleft()
            kind = type(value)
            if is_atom(kind) or id(value) in self.names or issubclass(kind, gymnasium.Env):
                continue
            self._by_name[name], self.names[id(value)] = value, name
            waiting.extend((f"{name}.{step}", child) for step, child in _named_by(value))

    def find(self, name: str) -> Any:
        if name not in self._by_name:
            # It may be in a cache that another worker had filled before this one did.
            self._by_name[name] = Constants(self._classes)._by_name[name]
        return self._by_name[name]


def _named_by(value: Any) -> Iterator[tuple[Any, Any]]:
    kind = type(value)
    if issubclass(kind, (type, FunctionType)) and _is_in_library(getattr(value, "__module__", "")):
        return
    if issubclass(kind, type):
        yield from enumerate(value.__bases__)
        yield from ((name, each) for name, each in vars(value).items() if name != "__slotnames__")
    elif kind is FunctionType:
        yield from _named_in_code(value)
    elif kind in (staticmethod, classmethod):
        yield "function", value.__func__
    elif kind is property:
        yield "getter", value.fget
    elif issubclass(kind, (dict, list, tuple)):
        items = islice(items_of(value), _MAX_ITEMS)
        yield from ((repr(key), each) for key, each in items if is_atom(type(key)))
    elif is_plain(kind):
        yield "class", kind
        if not _is_in_library(kind.__module__):
            yield from members_of(value).items()


def _named_in_code(function: FunctionType) -> Iterator[tuple[str, Any]]:
    names = sorted(set(names_in(function.__code__)))
    for name in names:
        value = function.__globals__.get(name)
        yield name, value
        if type(value) is ModuleType and not _is_in_library(value.__name__):
            yield from ((f"{name}.{each}", vars(value).get(each)) for each in names)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            yield name, cell.cell_contents


def _is_in_library(module: Any) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES
