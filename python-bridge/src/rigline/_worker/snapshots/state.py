"""One copy's state, as bytes that any copy can restore after a reset with the same start.

The members of the environment and its wrappers are pickled together, which keeps the references
between them. Whatever cannot or need not be copied stays where it is: the pickle refers to it by
its path after the reset, and the other copy finds its own object there.
"""

import io
import pickle
import weakref
import zlib
from collections import deque
from collections.abc import Collection
from itertools import islice
from multiprocessing.process import BaseProcess
from subprocess import Popen
from threading import Thread
from types import CellType, FunctionType, MethodType
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from gymnasium.wrappers import TimeLimit

from rigline._worker import generators
from rigline._worker.introspection import layers
from rigline._worker.snapshots.constants import Constants
from rigline._worker.snapshots.objects import (
    CONTAINERS,
    LONG,
    Path,
    family_of,
    follow,
    is_atom,
    is_plain,
    is_resource,
    items_of,
    members_of,
    per_class,
    set_member,
    walk,
)
from rigline._worker.unwrapped import unwrapped_step

_LARGE_ARRAY_BYTES = 256 << 10
_OWN_PICKLING = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__del__")
_RUNNING = (Thread, Popen, BaseProcess)
_MISSING = object()
_NUMBERS = (int, float, np.number)
_MAX_NUMBERS = 4


class Copy:
    """A copy of an environment, with what its constructor left in it."""

    def __init__(self, env: Any, constants: Constants) -> None:
        self.env = env
        self.constants = constants
        stack = list(layers(env))
        #: The layer whose own `snapshot` and `restore` cover it and all that it wraps.
        self.owner: Any = next(filter(_has_snapshot_methods, stack), None)
        self.layers = stack
        outside = len(stack) if self.owner is None else stack.index(self.owner)
        self.covered = [each for each in stack[outside:] if not isinstance(each, TimeLimit)]
        self.tables: dict[int, Any] = {}
        built = Survey(self)
        self.tables = built.long_containers
        self.built_atoms = built.atoms
        # Keeps these objects alive, so that Python does not reuse their ids.
        self._built_holders = built.holders
        families = (family_of(type(native)) for native, _ in built.natives)
        #: A simulator's shortcut for a reset that a restore follows. Its result may differ.
        self.quick_reset = next(
            (
                each.resetting_to_restore
                for each in families
                if hasattr(each, "resetting_to_restore")
            ),
            None,
        )

    def restore(self, snapshot: bytes, lasting: Collection[str]) -> Any:
        """Returns what `Survey.take` was given. Members that are named in `lasting` stay."""
        unpickler = _Unpickler(snapshot, self)
        holders, natives, own, lane, extra = unpickler.load()
        for array, values in unpickler.changed_arrays:
            array[...] = values
        for native, changes in natives:
            family_of(type(native)).load(native, changes)
        for holder, prefix, members, unchanged in holders:
            if holder is not None:
                kept = {name.removeprefix(prefix) for name in lasting if name.startswith(prefix)}
                self._restore_members(holder, members, unchanged, kept)
        if own is not None:
            self._restore_own(*own)
        # These come last, since `restore` may rebuild the world by drawing from them.
        generators.current().restore(lane)
        return extra

    def _restore_members(
        self, holder: Any, members: dict[str, Any], unchanged: list[str], lasting: set[str]
    ) -> None:
        now, built = members_of(holder), self.built_atoms.get(id(holder), {})
        # What neither copy has changed since it was built may differ, as a file's name does.
        stay = lasting | {name for name in unchanged if now.get(name) is built.get(name, _MISSING)}
        stay.update(name for name, value in now.items() if is_resource(type(value)))
        for name in now.keys() - members.keys() - stay:
            object.__delattr__(holder, name)
        for name, value in members.items():
            if name not in stay:
                set_member(holder, name, value)

    def own_state(self) -> Any:
        if self.owner is None:
            return None
        generator, step = getattr(self.layers[-1], "_np_random", None), unwrapped_step(self.env)
        state = generators.look_with(self.owner.snapshot)
        return (
            cloudpickle.dumps(state),
            generator and generator.bit_generator.state,
            step and step.total,
        )

    def _restore_own(self, state: bytes, generator_state: Any, total: float | None) -> None:
        self.owner.restore(pickle.loads(state))
        if generator_state:
            self.layers[-1].np_random.bit_generator.state = generator_state
        if step := unwrapped_step(self.env):
            step.total = total or 0.0


class Survey:
    """What is to stay in place in a copy, found straight after its reset."""

    def __init__(self, copy: Copy) -> None:
        self._copy = copy
        #: By id, each object that the pickle refers to. Holding it keeps its id from reuse.
        self.places: dict[int, tuple[Path, Any]] = {}
        #: Objects that stay in place, and get their members back.
        self.holders: list[Any] = []
        self.atoms: dict[int, dict[str, Any]] = {}
        self.long_containers: dict[int, Any] = {}
        #: Native simulators' objects, with their state after the reset.
        self.natives: list[tuple[Any, dict[str, Any]]] = []
        self._tables: list[tuple[Path, Any, int | None]] = []
        self._arrays: dict[int, tuple[Path, Any]] = {}
        for index, layer in enumerate(copy.layers):
            self.places[id(layer)] = ((index,),), layer
        walk(copy.layers, self._visit, [*copy.constants.names, *map(id, copy.covered)])
        bases = {id(array.base) for _, array in self._arrays.values()}
        #: Large arrays, and those that share their memory, with a digest of each.
        self.arrays = {
            key: (path, array, _digest_of_array(array))
            for key, (path, array) in self._arrays.items()
            if array.nbytes >= _LARGE_ARRAY_BYTES or array.base is not None or key in bases
        }

    def _visit(self, value: Any, path: Path) -> bool:
        kind = type(value)
        if issubclass(kind, _RUNNING):
            raise TypeError(
                f"Some of its state may be in a {kind.__name__}, which cannot be copied."
            )
        if kind is np.ndarray:
            if not value.dtype.hasobject:
                self._arrays[id(value)] = path, value
            return bool(value.nbytes >= _LARGE_ARRAY_BYTES)
        if issubclass(kind, CONTAINERS):
            if len(value) > LONG:
                self.long_containers[id(value)] = value
            if id(value) in self._copy.tables:
                self._tables.append((path, value, _digest_of_table(value)))
            return False
        if family := family_of(kind):
            self.natives.append((value, family.save(value)))
        elif _is_holder(kind) or len(path) == 1:
            self.holders.append(value)
            members = members_of(value).items()
            self.atoms[id(value)] = {name: each for name, each in members if is_atom(type(each))}
        elif not _stays(value):
            return False
        self.places[id(value)] = path, value
        return True

    def take(self, extra: Any, lasting: Collection[str]) -> bytes:
        copy = self._copy
        places = dict(self.places)
        for path, table, digest in self._tables:
            if digest is not None and digest == _digest_of_table(table):
                places.update(_places_in(table, path))
        natives = [
            (native, {k: v for k, v in family_of(type(native)).save(native).items() if v != was[k]})
            for native, was in self.natives
        ]
        holders = [self._saved(holder, lasting) for holder in self.holders]
        state = holders, natives, copy.own_state(), generators.current().snapshot(), extra
        buffer = io.BytesIO()
        _Pickler(buffer, places, self.arrays, copy.constants).dump(state)
        return buffer.getvalue()

    def _saved(self, holder: Any, lasting: Collection[str]) -> Any:
        prefix = self._prefix_of(holder)
        members = {
            name: value
            for name, value in members_of(holder).items()
            if not is_resource(type(value)) and prefix + name not in lasting
        }
        built, reset = self._copy.built_atoms.get(id(holder), {}), self.atoms[id(holder)]
        unchanged = [
            name
            for name, value in built.items()
            if value is reset.get(name, _MISSING) is members.get(name, _MISSING)
        ]
        return holder, prefix, members, unchanged

    def _prefix_of(self, holder: Any) -> str:
        return f"{self.places[id(holder)][0]} "

    def counters(self) -> dict[str, list[str]]:
        """Each member's numbers, or else its size."""
        return {
            self._prefix_of(holder) + name: [repr(number) for number in numbers]
            for holder in self.holders
            for name, value in members_of(holder).items()
            if (numbers := _numbers_in(value))
        }


class _Pickler(pickle.Pickler):
    def __init__(
        self,
        file: io.BytesIO,
        places: dict[int, tuple[Path, Any]],
        arrays: dict[int, tuple[Path, Any, int]],
        constants: Constants,
    ) -> None:
        # From protocol 5 on, an array comes back as a view.
        super().__init__(file, protocol=4)
        self._places, self._arrays, self._names = places, arrays, constants.names
        self._special = places.keys() | arrays.keys()
        self._array_references: dict[int, Any] = {}

    def persistent_id(self, value: Any) -> Any:
        key = id(value)
        if key not in self._special:
            return self._names.get(key)
        if key in self._places:
            return [self._places[key][0]]
        if key not in self._array_references:
            path, array, digest = self._arrays[key]
            has_changed = digest != _digest_of_array(array)
            is_saved = has_changed or array.nbytes < _LARGE_ARRAY_BYTES
            self._array_references[key] = [path, array.copy() if is_saved else None, has_changed]
        return self._array_references[key]


class _Unpickler(pickle.Unpickler):
    """Loads without changing the copy, so that each path leads where it did after the reset."""

    def __init__(self, snapshot: bytes, copy: Copy) -> None:
        super().__init__(io.BytesIO(snapshot))
        self._copy = copy
        self.changed_arrays: list[tuple[Any, Any]] = []

    def persistent_load(self, reference: Any) -> Any:
        if isinstance(reference, str):
            return self._copy.constants.find(reference)
        found = follow(self._copy.layers, reference[0])
        if len(reference) == 1 or reference[1] is None:
            return found
        _, values, has_changed = reference
        # An earlier episode may have left something else there.
        if not isinstance(found, np.ndarray) or found.dtype != values.dtype:
            return values
        if not has_changed:
            return found if np.array_equal(found, values) else values
        if found.shape != values.shape:
            return values
        if found.flags.writeable:
            self.changed_arrays.append((found, values))
        return found


def _has_snapshot_methods(layer: Any) -> bool:
    return all(callable(getattr(type(layer), name, None)) for name in ("snapshot", "restore"))


@per_class
def _is_holder(kind: type) -> bool:
    """An object that pickles in a way of its own, as with EzPickle, may not come back as it was."""
    if kind is CellType or issubclass(kind, (gymnasium.Env, gymnasium.Space)):
        return True
    methods = (getattr(kind, name, None) for name in _OWN_PICKLING)
    has_own = any(isinstance(method, FunctionType) for method in methods)
    return has_own and is_plain(kind) and not is_resource(kind)


def _stays(value: Any) -> bool:
    kind = type(value)
    if kind in (MethodType, weakref.ref):
        return isinstance(value.__self__ if kind is MethodType else value(), gymnasium.Env)
    is_code = kind is FunctionType or issubclass(kind, type)
    return is_code or kind is object or is_resource(kind) or generators.is_global(value)


def _places_in(table: Any, path: Path) -> dict[int, tuple[Path, Any]]:
    """The table and its items, since a member may be one of those."""
    places: dict[int, tuple[Path, Any]] = {id(table): (path, table)}
    if not isinstance(table, (set, frozenset)):
        items = ((key, item) for key, item in items_of(table) if not _is_immutable(type(item)))
        places.update((id(item), ((*path, (key,)), item)) for key, item in items)
    return places


@per_class
def _is_immutable(kind: type) -> bool:
    return kind is tuple or is_atom(kind)


def _digest_of_array(array: Any) -> int:
    is_frozen = not array.flags.writeable and array.base is None
    return (
        0 if is_frozen else zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    )


def _digest_of_table(table: Any) -> int | None:
    try:
        return zlib.crc32(pickle.dumps(table))
    except Exception:
        return None


def _numbers_in(value: Any) -> list[Any]:
    if isinstance(value, _NUMBERS):
        return [value]
    if type(value) is np.ndarray:
        return value.ravel().tolist() if value.size <= _MAX_NUMBERS else []
    if not isinstance(value, (dict, list, deque)):
        return []
    items = [item for _, item in islice(items_of(value), _MAX_NUMBERS + 1)]
    are_numbers = 0 < len(items) <= _MAX_NUMBERS and all(isinstance(x, _NUMBERS) for x in items)
    return items if are_numbers else [len(value)]
