"""Finds a variable that all copies use and that each reset empties, without playing to fill it.

Random play leaves such a variable empty when only a skilled policy gets to where it is used. So
every empty variable is marked, and another copy is reset to see whether a mark goes.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import FunctionType
from typing import Any

from rigline._worker.introspection import names_in
from rigline._worker.sharing.state import is_library, reachable

_CONTAINERS = (list, deque, set, dict)
#: A variable's name, and functions that read and write it.
_Variable = tuple[str, Callable[[], Any], Callable[[Any], None]]


class _Mark(int):
    """Equals 0, but has its own type, so that we can see whether a reset replaced it."""


def emptied_variable(roots: Iterable[tuple[str, Any]], reset_other: Callable[[], None]) -> str:
    """Returns the name of one such variable, or "". Call it last, since the marks stay."""
    variables = [each for path, owner in reachable(roots) for each in _variables_in(path, owner)]
    empty = [(name, read, write) for name, read, write in variables if _is_empty(read())]
    for _, read, write in empty:
        value = read()
        if isinstance(value, list | deque):
            value.append(_Mark())
        elif isinstance(value, set):
            value.add(_Mark())
        elif isinstance(value, dict):
            value[_Mark()] = _Mark()
        else:
            write(_Mark())
    try:
        reset_other()
    except Exception:
        # The environment's code may fail on a mark.
        return ""
    return next((name for name, read, _ in empty if _is_empty(read())), "")


def _is_empty(value: Any) -> bool:
    return (isinstance(value, _CONTAINERS) or type(value) in (int, float, bool)) and not value


def _variables_in(path: str, owner: Any) -> Iterator[_Variable]:
    def items(scope: dict[Any, Any], keys: Iterable[Any], label: str) -> Iterator[_Variable]:
        for key in list(keys):
            yield label.format(key), partial(scope.get, key), partial(scope.__setitem__, key)

    def attribute(name: str, holder: Any, key: str) -> _Variable:
        return name, partial(getattr, holder, key, None), partial(setattr, holder, key)

    prefix = path.replace("{", "{{").replace("}", "}}")
    if isinstance(owner, dict):
        yield from items(owner, owner, prefix + "[{!r}]")
    elif isinstance(owner, FunctionType):
        if not is_library(owner):
            yield from items(owner.__globals__, names_in(owner.__code__), "{}")
    elif isinstance(owner, type):
        if not is_library(owner):
            names = [name for name in vars(owner) if not name.startswith("__")]
            yield from (attribute(f"{owner.__name__}.{name}", owner, name) for name in names)
    elif isinstance(attributes := getattr(owner, "__dict__", None), dict):
        yield from items(attributes, attributes, prefix + ".{}")
