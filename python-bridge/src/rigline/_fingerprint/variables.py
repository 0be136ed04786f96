"""Looks up what a function's accesses refer to, and tells constants from running state."""

import inspect
import os
import weakref
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from rigline._fingerprint.bytecode import ANY_KEY, Access, Step, read_code
from rigline._fingerprint.origins import is_own_module

MISSING: Any = object()

_MUTABLE = (list, dict, set, bytearray, deque, np.ndarray)
_CONSTRUCTORS = ("__init__", "__post_init__")


class Slot(NamedTuple):
    """A place that holds a value: a global, a closure's cell, an attribute or an item."""

    owner: Any
    key: Any
    value: Any
    #: Whether it is a global, a closure's variable or a parameter.
    is_variable: bool = False

    @property
    def name(self) -> str:
        """The slot's name in the notation of `Source`."""
        return str(self.key) if self.is_variable else f".{self.key}"


class State:
    """The slots and containers that running code writes, such as counters and caches."""

    def __init__(self) -> None:
        # By a slot's owner and key, or by a container. The objects are kept, to reserve their ids.
        self._written: dict[Any, Any] = {}
        self._read: set[Any] = set()

    def __contains__(self, slot: Slot) -> bool:
        return self.is_assigned(slot) or id(slot.value) in self._written

    def is_assigned(self, slot: Slot) -> bool:
        return (id(slot.owner), slot.key) in self._written

    def is_never_read(self, slot: Slot) -> bool:
        """Whether it is written but never read. `count += 1` and `log.append(x)` do not read."""
        return slot in self and self._read.isdisjoint([(id(slot.owner), slot.key), id(slot.value)])

    def add_writes(self, function: FunctionType, receiver: Any, read_names: set[str]) -> None:
        """Records what a function writes. `receiver` is a method's instance, or else its class."""
        code = read_code(function.__code__)
        for access in code.assigns | code.mutates:
            slots = list(resolve(function, access, receiver))
            if not slots or _builds(function, receiver, slots):
                continue
            owner, key, value, _ = slots[-1]
            place: Any = None
            if len(slots) == len(access) and access in code.assigns:
                # Assigning `self.size` leaves the class's own `size` as it was.
                if not (owner is receiver and _is_instance_in_name_only(function, access, owner)):
                    place = id(owner), key
            elif isinstance(value, _MUTABLE):
                place = id(value)
            if place is not None:
                self._written[place] = owner, value
                if not read_names.isdisjoint(names_in(access)[-1:]):
                    self._read.add(place)


def names_in(access: Access) -> list[str]:
    return [key for kind, key in access if kind in ("global", "local", "attribute")]


def resolve(function: FunctionType, access: Access, receiver: Any = MISSING) -> Iterator[Slot]:
    """The slots along an access, as far as they can be found without running the user's code."""
    slot = _variable(function, access[0], receiver)
    for step in access[1:]:
        if slot is None:
            return
        yield slot
        slot = _member(slot.value, step)
    if slot is not None:
        yield slot


def attributes_of(value: Any) -> dict[str, Any]:
    """An instance's own attributes, those in `__slots__` included."""
    found = {}
    for kind in type(value).__mro__:
        for name in vars(kind) if "__slots__" in vars(kind) else ():
            if isinstance(member := vars(kind)[name], MemberDescriptorType):
                with suppress(AttributeError):
                    found[name] = member.__get__(value)
    with suppress(AttributeError):
        found.update(object.__getattribute__(value, "__dict__"))
    return found


def defaults_of(function: FunctionType) -> dict[str, Any]:
    code = function.__code__
    names, values = code.co_varnames[: code.co_argcount], function.__defaults__ or ()
    return dict(zip(names[::-1], values[::-1], strict=False)) | (function.__kwdefaults__ or {})


def _variable(function: FunctionType, step: Step, receiver: Any) -> Slot | None:
    (kind, name), code = step, function.__code__
    if kind == "global":
        return Slot(function.__globals__, name, function.__globals__.get(name, MISSING), True)
    if kind == "unknown":
        # As in `type(self).count += 1`.
        is_class = receiver is not MISSING and "type" in code.co_names
        return Slot(None, None, class_of(receiver)) if is_class else None
    if name in code.co_freevars:
        cell = (function.__closure__ or ())[code.co_freevars.index(name)]
        try:
            return Slot(cell, name, cell.cell_contents, True)
        except ValueError:
            return Slot(cell, name, MISSING, True)
    if receiver is not MISSING and code.co_argcount and name == code.co_varnames[0]:
        return Slot(None, None, class_of(receiver) if name == "cls" else receiver)
    defaults = defaults_of(function)
    return Slot(function, name, defaults[name], True) if name in defaults else None


def _member(owner: Any, step: Step) -> Slot | None:
    kind, key = step
    if owner is MISSING or owner is os.environ or key is ANY_KEY:
        return None
    if isinstance(owner, ModuleType):
        is_own = kind == "attribute" and is_own_module(owner.__name__)
        return Slot(vars(owner), key, vars(owner).get(key, MISSING), True) if is_own else None
    if isinstance(owner, Mapping) and (kind == "item" or not hasattr(type(owner), key)):
        return Slot(owner, key, owner[key] if key in owner else MISSING)  # noqa: SIM401
    if kind == "item":
        return None
    if key == "__class__":
        return Slot(None, None, class_of(owner))
    if not isinstance(owner, type) and key in (own := attributes_of(owner)):
        return Slot(owner, key, own[key])
    value = inspect.getattr_static(owner, key, MISSING)
    # A method or a property may read all of its owner.
    return None if hasattr(type(value), "__get__") else Slot(owner, key, value)


def class_of(receiver: Any) -> type:
    return receiver if isinstance(receiver, type) else type(receiver)


def _builds(function: FunctionType, receiver: Any, slots: list[Slot]) -> bool:
    """Whether this is a constructor that sets up its own instance."""
    if function.__name__ not in _CONSTRUCTORS or len(slots) < 2 or slots[1].owner is not receiver:
        return False
    return not isinstance(receiver, type) and slots[1].key in attributes_of(receiver)


def _is_instance_in_name_only(function: FunctionType, access: Access, receiver: Any) -> bool:
    """Whether the class stands in for `self`, because no instance is at hand."""
    first = function.__code__.co_varnames[:1]
    is_self = len(access) == 2 and access[0].kind == "local" and (access[0].key,) == first
    return isinstance(receiver, type) and is_self and first != ("cls",)


class _FirstValue(NamedTuple):
    digest: str
    #: The value, if the code only changes it in place. If it is replaced, the user did that.
    container: Any
    #: An owner that has no weak references is kept, so that no other takes its id.
    owner: Any = None


_first_values: dict[tuple[int, Any], _FirstValue] = {}


def first_digest(slot: Slot, now: str, is_assigned: bool) -> str:
    """The digest that running state had when this process first saw it."""
    key, container = (id(slot.owner), slot.key), None if is_assigned else slot.value
    if key not in _first_values or _first_values[key].container is not container:
        try:
            weakref.finalize(slot.owner, _first_values.pop, key, None)
            _first_values[key] = _FirstValue(now, container)
        except TypeError:
            _first_values[key] = _FirstValue(now, container, slot.owner)
    return _first_values[key].digest
