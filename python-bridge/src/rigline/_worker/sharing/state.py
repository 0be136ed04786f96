"""Flattens values, and the variables that an environment's code can reach, for comparison."""

import sys
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from itertools import islice
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from rigline._worker.introspection import names_in

#: Each plain value, by a path such as `Simulator.position`.
Fields = dict[str, Any]

_MAX_FIELDS = 2000
_MAX_ITEMS = 200
_MAX_ELEMENTS = 1 << 18
#: The variables of these packages are not part of any environment's state.
_LIBRARIES = sys.stdlib_module_names | {"gymnasium", "numpy", "rigline", "torch"}
_SCALARS = (type(None), bool, int, float, complex, np.generic, Enum)


def flatten(roots: Iterable[tuple[str, Any]]) -> Fields:
    """Goes breadth first, so that where there is too much, the nearest values are kept."""
    fields: Fields = {}
    seen: dict[int, Any] = {}
    queue = deque(roots)
    while queue and len(fields) < _MAX_FIELDS:
        path, value = queue.popleft()
        if isinstance(value, str | bytes):
            fields[path] = hash(value)
        elif isinstance(value, _SCALARS):
            # NaN does not equal itself.
            fields[path] = value if value == value else "nan"
        elif isinstance(value, np.ndarray):
            fields[path] = zlib.crc32(value.flat[:_MAX_ELEMENTS].tobytes())
        elif type(value).__name__ == "Tensor":
            fields[path] = hash(repr(value))
        elif isinstance(value, set | frozenset):
            fields[path] = hash(frozenset(value))
        else:
            fields[path] = type(value).__name__
            # Whether two equal tuples are one object is the interpreter's choice.
            if id(value) not in seen or isinstance(value, tuple):
                seen[id(value)] = value
                queue.extend(islice(_parts(path, value), _MAX_ITEMS))
    return fields


def reachable(roots: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """The nearest objects that have variables or items of their own, each with a path to it."""
    found: dict[int, tuple[str, Any]] = {}
    queue = deque(roots)
    while queue and len(found) < _MAX_FIELDS:
        path, value = queue.popleft()
        is_plain = isinstance(value, (str, bytes, np.ndarray, ModuleType, *_SCALARS))
        if not is_plain and id(value) not in found:
            found[id(value)] = path, value
            queue.extend(islice(_parts(path, value), _MAX_ITEMS))
    return list(found.values())


def _parts(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        yield from ((f"{path}[{key!r}]", item) for key, item in list(value.items()))
    elif isinstance(value, list | tuple | deque | bytearray):
        yield from ((f"{path}[{index}]", item) for index, item in enumerate(value))
    elif isinstance(value, MethodType | staticmethod | classmethod):
        yield path, value.__func__
    elif isinstance(value, property):
        yield path, value.fget
    elif isinstance(value, FunctionType):
        if not is_library(value):
            yield from _variables_of(value)
    elif isinstance(value, type):
        if not is_library(value):
            yield from ((f"{value.__name__}.{name}", item) for name, item in vars(value).items())
            yield from ((base.__name__, base) for base in value.__bases__)
    elif not isinstance(value, ModuleType):
        yield type(value).__name__, type(value)
        attributes = getattr(value, "__dict__", {})
        yield from ((f"{path}.{name}", item) for name, item in list(attributes.items()))


def _variables_of(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """The globals that it names, what it names in modules, its closure and its defaults."""
    names = list(dict.fromkeys(names_in(function.__code__)))
    found = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        # A cell that has not been assigned yet raises this.
        with suppress(ValueError):
            found[name] = cell.cell_contents
    for name, value in found.items():
        if isinstance(value, ModuleType):
            members = vars(value)
            yield from ((f"{name}.{each}", members[each]) for each in names if each in members)
        else:
            yield name, value
    if function.__defaults__:
        yield f"the defaults of {function.__qualname__}", function.__defaults__


def is_library(definition: Any) -> bool:
    package = str(definition.__module__).partition(".")[0]
    return package in _LIBRARIES and package != "__main__"
