"""Follows a value to all the user's code and constants that it can reach."""

import argparse
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import hashlib
import importlib
import importlib.util
import os
import re
import sys
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePath
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import gymnasium
import numpy as np

from rigline._fingerprint.bytecode import Access, digest_of, read_code
from rigline._fingerprint.files import FILE_NAME, Files
from rigline._fingerprint.origins import CELL_PREFIX, is_own_file, is_own_module
from rigline._fingerprint.source import Location, Source
from rigline._fingerprint.variables import (
    MISSING,
    Slot,
    State,
    attributes_of,
    class_of,
    defaults_of,
    names_in,
    resolve,
)

_PLAIN = (type(None), bool, int, float, complex, str, bytes)
_KNOWN_BY_REPR = (
    *(range, slice, bytearray, re.Pattern, np.generic, np.dtype, gymnasium.Space),
    *(decimal.Decimal, fractions.Fraction, datetime.timedelta),
)
#: Code that uses one of these may read an attribute without naming it.
_REFLECTION = {"__dict__", "asdict", "astuple", "getattr", "model_dump", "vars"}
#: Rigline calls these on an environment that has no base class.
_ALWAYS_CALLED = {"act", "close", "evaluate", "load", "observe", "reset", "run", "step", "update"}
_MAX_DEPTH = 60
#: A longer list of plain values is data, and is digested in one piece.
_MAX_ITEMS_INSPECTED = 1000
_SECONDS_IN_A_MONTH = 30 * 86400


class Walk:
    """Digests code by its bytecode, and data by its content.

    Each function, class and global variable is a named part, so that a change can be pointed
    to. Only the attributes that some reached code names count, so the rest of a script's config
    may change. State that the code writes and never reads is left out.
    """

    def __init__(self, entry_points: Iterable[str]) -> None:
        self._entry_points = frozenset(entry_points)
        #: While set, arrays and the ends of long containers are passed over.
        self.is_skimming = False
        self.state = State()
        self.functions: dict[int, FunctionType] = {}
        self.names: set[str] = set()
        self.file_names: set[str] = set()
        self.folders = {Path.cwd()}
        self._methods: dict[tuple[int, int], tuple[FunctionType, Any]] = {}
        self._called = set(_ALWAYS_CALLED)
        self._texts: defaultdict[str, set[str]] = defaultdict(set)
        self._parts: dict[str, set[str]] = {}
        self._seen: dict[int, tuple[Any, str]] = {}
        self._depth = 0

    def parts(self, roots: Mapping[str, Any], instances: Iterable[Any] = ()) -> dict[str, str]:
        """`instances` are made by the roots. Their classes count, and their attributes do not."""
        # The first walk leaves nothing out, and so finds all the code.
        self.is_skimming = True
        self._walk(roots)
        self.survey(instances)
        self._walk(roots)
        return {name: digest_of(sorted(each)) for name, each in self._parts.items()}

    def _walk(self, roots: Mapping[str, Any]) -> None:
        self.names = set(self._entry_points)
        known = None
        # What is found late in a pass changes what counts earlier in it.
        while known != (known := (len(self.names), len(self.folders))):
            self._parts, self._seen, self.file_names = {}, {}, set()
            for name, root in roots.items():
                self.add_part(name, self.digest(root))

    def survey(self, instances: Iterable[Any]) -> None:
        """Works out what the code that was reached writes and reads."""
        self.is_skimming = False
        for instance in instances:
            self._note_methods(instance)
            for name, value in attributes_of(instance).items():
                self._note_text(Slot(instance, name, value))
        codes = [read_code(each.__code__) for each in self.functions.values()]
        read = {name for code in codes for access in code.reads for name in names_in(access)}
        called = self._called.union(*(code.names for code in codes))
        methods = [*self._methods.values()]
        # A method that nothing calls, such as a setter, does not make a variable running state.
        idle = {id(each) for each, _ in methods} - {
            id(each) for each, receiver in methods if _may_be_called(each, receiver, called)
        }
        for function, receiver in (*methods, *((it, MISSING) for it in self.functions.values())):
            if id(function) not in idle:
                self.state.add_writes(function, receiver, read)
        self.reached = set(map(_location_of, self.functions.values()))
        self.running = {_location_of(it) for it in self.functions.values() if id(it) not in idle}
        script = getattr(sys.modules["__main__"], "__file__", None)
        scripts = [script] if script and is_own_file(script) else []
        self.source = Source({*scripts, *(file for file, _ in self.reached)})
        for function in self.functions.values():
            if not self.has_source(function):
                self._texts[""] |= read_code(function.__code__).strings
        self.files = Files(self.source, self.reached, self._texts, set(self.folders))

    def has_source(self, function: FunctionType) -> bool:
        return _location_of(function) in self.source.locations

    def counts(self, slot: Slot, label: str, is_unnamed: bool = False) -> bool:
        """Whether to digest the value. `is_unnamed` says that the code reads only its container."""
        return not self.state.is_never_read(slot)

    def digest(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return digest_of(self._plain(value))
        if issubclass(type(value), enum.Enum):
            self.digest(type(value))
            return digest_of(_name_of(value), value.name, self.digest(value.value))
        if id(value) not in self._seen:
            # A circular reference to this value is digested by its name alone.
            self._seen[id(value)] = value, digest_of(_name_of(value))
            self._depth += 1
            try:
                content = self._content(value) if self._depth < _MAX_DEPTH else self.opaque(value)
            except Exception:
                # The user's own `items` or `__array__` may raise anything.
                content = self.opaque(value)
            self._depth -= 1
            self._seen[id(value)] = value, digest_of(content)
        return self._seen[id(value)][1]

    def opaque(self, value: Any) -> Any:
        """Describes a value that cannot be inspected."""
        return _name_of(value)

    def installed(self, value: Any) -> Any:
        """Describes a module, class or function that is not the user's own."""
        return _name_of(value)

    def installed_instance(self, value: Any) -> Any:
        """Loggers, generators and networks change as they run, so only their class counts."""
        return _name_of(value)

    def array(self, value: Any) -> Any:
        array = np.asarray(value)
        if array.dtype.hasobject:
            return self.digest(array.tolist())
        return str(array.dtype), array.shape, hashlib.sha256(array.tobytes()).hexdigest()

    def imported(self, name: str, package: str | None) -> ModuleType | None:
        """Imports the user's own module now, as the function would. A package is never imported."""
        with suppress(Exception):
            name = importlib.util.resolve_name(name, package)
            spec = importlib.util.find_spec(name.partition(".")[0])
            places = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []
            if any(place and Path(place).exists() and is_own_file(place) for place in places):
                return importlib.import_module(name)
        return None

    def uses_member(self, kind: type, name: str) -> bool:
        """An installed base class may call any method, as Gymnasium's wrappers do."""
        return self.is_named(name) or extends_a_package(kind)

    def uses_attribute(self, value: Any, name: str) -> bool:
        return name in self.names or (self.is_named(name) and not name.startswith("_"))

    def is_named(self, name: str) -> bool:
        return name in self.names or not _REFLECTION.isdisjoint(self.names)

    def _note_methods(self, receiver: Any) -> None:
        for base in filter(_is_own_class, class_of(receiver).__mro__):
            for member in self._members(base).values():
                for function in _functions_in(member):
                    self._methods[id(function), id(receiver)] = function, receiver

    def _note_text(self, slot: Slot) -> None:
        """Records the slot's strings, since any of them may be part of a file's name."""
        for value in (
            slot.value[:_MAX_ITEMS_INSPECTED] if type(slot.value) in (list, tuple) else [slot.value]
        ):
            if isinstance(value, str | PurePath) and isinstance(slot.key, str):
                self._texts[slot.name].add(str(value))

    def _content(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return self._module(value) if is_own_module(value.__name__) else self.installed(value)
        if isinstance(value, type):
            return self._class(value) if _is_own_class(value) else self.installed(value)
        if isinstance(value, FunctionType) and _is_own_function(value):
            return self._function(value)
        if isinstance(value, MethodType):
            for function in _functions_in(value.__func__):
                self._methods[id(function), id(value.__self__)] = function, value.__self__
                self._called.add(function.__name__)
            return self.digest(value.__func__), self.digest(value.__self__)
        if isinstance(value, functools.partial):
            return [self.digest(each) for each in (value.func, value.args, value.keywords)]
        if wrapped := _wrapped_by(value):
            return [self.digest(each) for each in wrapped]
        if isinstance(value, FunctionType):
            # A package's own closure, such as a factory with its arguments.
            cells = value.__closure__ or () if "<locals>" in value.__qualname__ else ()
            return self.installed(value), self.digest([cell.cell_contents for cell in cells])
        return self._instance(value), self._data(value)

    def _data(self, value: Any) -> Any:
        if isinstance(value, PurePath):
            return self._plain(str(value))
        if isinstance(value, (*_PLAIN, *_KNOWN_BY_REPR)):
            return re.sub(r" at 0x\w+", "", repr(value))
        most = _MAX_ITEMS_INSPECTED if self.is_skimming else None
        if isinstance(value, Mapping) and value is not os.environ:
            slots = (Slot(value, key, item) for key, item in list(islice(value.items(), most)))
            return sorted(
                (self.digest(it.key), self.digest(it.value))
                for it in self._counted(slots, is_unnamed=True)
            )
        if isinstance(value, set | frozenset):
            return sorted(map(self.digest, list(islice(value, most))))
        if isinstance(value, list | tuple | deque):
            items = list(islice(value, most))
            if len(items) > _MAX_ITEMS_INSPECTED and all(type(item) in _PLAIN for item in items):
                return items
            slots = (Slot(value, index, item) for index, item in enumerate(items))
            return [self.digest(slot.value) for slot in self._counted(slots, is_unnamed=True)]
        if hasattr(type(value), "__array__") and not _is_own_class(type(value)):
            return None if self.is_skimming else self.array(value)
        return None if _has_plain_attributes(value) else self.installed_instance(value)

    def _instance(self, value: Any) -> Any:
        if not _has_plain_attributes(value):
            return None
        self._note_methods(value)
        kind = self.digest(type(value))
        # A package reads the fields of its own dataclass without our seeing it.
        is_record = dataclasses.is_dataclass(value) and not _is_own_class(type(value))
        slots = (
            Slot(value, name, item)
            for name, item in sorted(attributes_of(value).items())
            if (is_record or self.uses_attribute(value, name)) and not _is_cached(value, name)
        )
        counted = self._counted(
            slots, _name_of(value), is_record or not _REFLECTION.isdisjoint(self.names)
        )
        return kind, [(slot.key, self.digest(slot.value)) for slot in counted]

    def _plain(self, value: Any) -> Any:
        if isinstance(value, float) and 0 <= time.time() - value < _SECONDS_IN_A_MONTH:
            return "a recent time.time()"
        if not isinstance(value, str):
            return value
        if FILE_NAME.fullmatch(value):
            self.file_names.add(value)
        return self._portable(Path(value)) if value.startswith(os.sep) else value

    def _portable(self, path: Path) -> str:
        """Drops the part of a path that changes when the project moves, or that is temporary."""
        folders = [*self.folders, Path(tempfile.gettempdir())]
        inside = [folder for folder in folders if path.is_relative_to(folder) and folder.name]
        if not inside:
            return str(path)
        folder = max(inside, key=lambda each: len(each.parts))
        if folder != folders[-1]:
            return str(path.relative_to(folder))
        return path.name if path.suffix and not path.name.startswith("tmp") else ""

    def _function(self, function: FunctionType) -> Any:
        code = read_code(function.__code__)
        self.functions[id(function)] = function
        self.names |= code.names
        if (file := Path(_location_of(function)[0])).is_absolute():
            self.folders.add(file.parent)
        defaults = (
            Slot(function, name, value, True) for name, value in defaults_of(function).items()
        )
        content = [
            (slot.key, self.digest(slot.value))
            for slot in self._counted(defaults, _name_of(function))
        ]
        for access in sorted(code.reads | code.mutates, key=_spelled):
            content += self._follow(function, access)
        for name in sorted(code.imports):
            self.digest(self.imported(name, function.__globals__.get("__package__")))
        digest = digest_of(code.digest, sorted(set(content)))
        if "<" in function.__qualname__:
            return digest
        return self.add_part(_name_of(function), digest)

    def _follow(self, function: FunctionType, access: Access) -> list[tuple[str, str]]:
        """A global becomes a part of its own. A closure's variable is part of the function."""
        slots = list(resolve(function, access))
        module = function.__globals__.get("__name__")
        content = []
        for count, slot in enumerate(slots, 1):
            name = _spelled(access[:count])
            self._note_text(slot)
            if not self.counts(slot, _qualified(module, name)):
                break
            # What is missing may be provided by its owner's `__getattr__`.
            is_asked = (
                count < len(slots)
                and slots[count].value is MISSING
                and access[count].kind != "item"
            )
            if is_asked or (count == len(slots) and (count > 1 or slot.value is not MISSING)):
                content.append((name, self.digest(None if slot.value is MISSING else slot.value)))
        if access[0].kind == "local":
            return content
        for name, digest in content:
            self.add_part(_qualified(module, name), digest)
        return []

    def _class(self, kind: type) -> str:
        self._note_methods(kind)
        slots = (Slot(kind, name, member) for name, member in self._members(kind).items())
        name = _name_of(kind)
        members = sorted(self._counted(slots, name), key=lambda slot: slot.key)
        for slot in members:
            self.add_part(f"{name}.{slot.key}", self.digest(slot.value))
        bases = [self.digest(base) for base in kind.__bases__]
        return self.add_part(name, digest_of(bases, [slot.key for slot in members]))

    def _members(self, kind: type) -> dict[str, Any]:
        def counts(name: str, member: Any) -> bool:
            if name.startswith("_") and name.endswith("_"):
                return not name.startswith("__annotate") and self.uses_special(name, member)
            return name != "_abc_impl" and self.uses_member(kind, name)

        return {name: member for name, member in list(vars(kind).items()) if counts(name, member)}

    def uses_special(self, name: str, member: Any) -> bool:
        """Python calls special methods without the code naming them."""
        return any(_functions_in(member))

    def _module(self, module: ModuleType) -> str:
        members = vars(module)
        named = sorted(name for name in self.names & {*members} if not name.startswith("__"))
        if not _REFLECTION.isdisjoint(self.names):
            named = sorted({*named, *(name for name in members if not name.startswith("_"))})
        slots = (Slot(members, name, members[name], True) for name in named)
        for slot in self._counted(slots, module.__name__):
            self.add_part(_qualified(module.__name__, slot.key), self.digest(slot.value))
        return module.__name__

    def _counted(
        self, slots: Iterable[Slot], owner: str = "", is_unnamed: bool = False
    ) -> Iterator[Slot]:
        for slot in slots:
            if self.is_skimming:
                self._note_text(slot)
            key = slot.key if type(slot.key) in _PLAIN else ""
            if self.counts(slot, f"{owner}.{key}" if owner else f"[{key!r}]", is_unnamed):
                yield slot

    def add_part(self, name: str, digest: str) -> str:
        self._parts.setdefault(name, set()).add(digest)
        return name


def extends_a_package(kind: type) -> bool:
    plain = ("builtins", "abc", "typing")
    return any(not _is_own_class(base) and base.__module__ not in plain for base in kind.__mro__)


def _may_be_called(method: FunctionType, receiver: Any, called: set[str]) -> bool:
    name = method.__name__
    bases = (base for base in class_of(receiver).__mro__ if not _is_own_class(base))
    is_named = name in called or "getattr" in called or name.startswith("__")
    return is_named or any(name in vars(base) for base in bases)


def _location_of(function: FunctionType) -> Location:
    file = function.__code__.co_filename
    if file.startswith(CELL_PREFIX):
        # One cell is only a part of its program, so its source is not analysed.
        file = str(function.__globals__.get("__file__", "<cell>"))
    return file, function.__code__.co_firstlineno


def _is_own_class(kind: type) -> bool:
    return is_own_module(str(kind.__module__))


def _is_own_function(function: FunctionType) -> bool:
    file = function.__code__.co_filename
    if file.startswith("<"):
        return is_own_module(str(function.__globals__.get("__name__")))
    return is_own_file(file)


def _has_plain_attributes(value: Any) -> bool:
    return (
        _is_own_class(type(value))
        or isinstance(value, argparse.Namespace | SimpleNamespace)
        or dataclasses.is_dataclass(value)
    )


def _is_cached(value: Any, name: str) -> bool:
    return isinstance(getattr(type(value), name, None), functools.cached_property)


def _wrapped_by(value: Any) -> list[Callable[..., Any]]:
    """The functions inside a property, a static method or a package's decorator."""
    if isinstance(value, property):
        return [each for each in (value.fget, value.fset, value.fdel) if each]
    if isinstance(value, functools.cached_property | functools.partialmethod):
        return [value.func]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    attributes = attributes_of(value) if callable(value) else {}
    # Numba's compiled functions have the second name.
    return [attributes[name] for name in ("__wrapped__", "py_func") if name in attributes][:1]


def _functions_in(member: Any) -> Iterator[FunctionType]:
    if isinstance(member, FunctionType) and _is_own_function(member):
        yield member
    if not isinstance(member, type):
        for each in _wrapped_by(member):
            yield from _functions_in(each)


def _name_of(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    named = value if isinstance(value, type | FunctionType | np.ufunc | type(len)) else type(value)
    name = getattr(named, "__qualname__", named.__name__)
    return _qualified(getattr(named, "__module__", None), name)


def _qualified(module: str | None, name: str) -> str:
    if module and module.startswith("rigline."):
        # Where Rigline keeps a class may change between releases, and a fingerprint must not.
        module = "rigline"
    return name if module in (None, "__main__") else f"{module}.{name}"


def _spelled(access: Access) -> str:
    def spell(kind: str, key: Any) -> str:
        if kind == "item":
            return f"[{key!r}]" if type(key) in _PLAIN else "[]"
        return f".{key}" if kind == "attribute" else str(key)

    return "".join(spell(*step) for step in access)
