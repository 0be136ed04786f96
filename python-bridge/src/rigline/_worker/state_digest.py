"""Digests a copy's state, to tell whether a call of one of its methods changed anything."""

import pickle
import secrets
import zlib
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from rigline._worker import generators
from rigline._worker.introspection import layers, names_in
from rigline._worker.snapshots.objects import family_of, is_plain, is_resource, members_of

Digests = dict[tuple[int, str], int]
#: Stands in place of a layer's depth, for the variables of a method's module.
_MODULE = -2


def digest_state(env: Any, method: Any) -> Digests:
    """A digest of each attribute of each layer, and of the module variables that a method names."""
    stack = list(layers(env))
    parts = {(-1, "random generators"): generators.current().snapshot()}
    parts.update(((_MODULE, name), value) for name, value in _variables_named_by(method))
    for depth, layer in enumerate(stack):
        for kind in reversed(type(layer).__mro__[:-1]):
            parts.update(
                ((depth, f"class {name}"), value)
                for name, value in vars(kind).items()
                if not name.startswith("__") and not hasattr(value, "__get__")
            )
        parts.update(((depth, name), value) for name, value in members_of(layer).items())
    return {key: _Digester(stack).digest(value) for key, value in parts.items()}


def effect_of(before: Digests, after: Digests) -> int:
    """A digest of the parts that differ, which is 0 only if there are none."""
    keys = _differing(before, after)
    return (zlib.crc32(repr([(key, after.get(key)) for key in keys]).encode()) | 1) if keys else 0


def changes_shared_state(before: Digests, after: Digests) -> bool:
    """Whether a class or module variable differs. Every copy in the process sees those."""
    return any(
        depth == _MODULE or name.startswith("class ") for depth, name in _differing(before, after)
    )


def _differing(before: Digests, after: Digests) -> list[tuple[int, str]]:
    return sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))


def _variables_named_by(method: Any) -> Iterator[tuple[str, Any]]:
    function = getattr(method, "__func__", method)
    if isinstance(function, FunctionType):
        yield from ((name, function.__globals__.get(name)) for name in names_in(function.__code__))


class _Checksum:
    value = 0

    def write(self, data: Any) -> None:
        self.value = zlib.crc32(data, self.value)


class _Digester(pickle.Pickler):
    """Lets pickle walk the objects, and writes each as a list whose state is its parts."""

    def __init__(self, stack: list[Any]) -> None:
        self._checksum = _Checksum()
        super().__init__(self._checksum, protocol=4)
        self._depths = {id(layer): depth for depth, layer in enumerate(stack)}

    def digest(self, value: Any) -> int:
        try:
            self.dump(value)
        except Exception:
            # What cannot be read, such as a very deep structure, may have changed.
            return secrets.randbits(32)
        return self._checksum.value

    def reducer_override(self, value: Any) -> Any:
        return NotImplemented if value is list else (list, (), [self._parts_of(value)])

    def _parts_of(self, value: Any) -> Any:
        kind = type(value)
        if id(value) in self._depths:
            return self._depths[id(value)]
        if kind is np.ndarray and not value.dtype.hasobject:
            flat = np.ascontiguousarray(value).reshape(-1)
            return value.shape, value.dtype.num, zlib.crc32(flat.view(np.uint8).data)
        if isinstance(value, type | FunctionType | CodeType):
            return getattr(value, "__qualname__", id(value))
        if kind is MethodType:
            return value.__func__, value.__self__
        if is_resource(kind) or generators.is_global(value):
            return kind
        if family := family_of(kind):
            return family.save(value)
        if is_plain(kind):
            return kind, members_of(value)
        try:
            reduced = value.__reduce_ex__(4)
        except Exception:
            return id(value)
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]
