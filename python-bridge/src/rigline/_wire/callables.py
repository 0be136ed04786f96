"""EnvironmentRef.python_callable: a factory, and the import path that it needs."""

import hashlib
import importlib
import inspect
import io
import linecache
import os
import pickle
import random
import sys
from collections.abc import Callable
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle
import numpy as np

from rigline._fingerprint.code import state_changed_by_running
from rigline._fingerprint.origins import CELL_PREFIX


def import_path() -> list[str]:
    return [str(Path(entry).absolute()) for entry in sys.path]


def pack_callable(factory: Callable[..., Any]) -> bytes:
    _Pickler(file := io.BytesIO()).dump(factory)
    return pickle.dumps((import_path(), file.getvalue(), state_changed_by_running(factory)))


def unpack_callable(data: bytes) -> Any:
    path, factory, _ = pickle.loads(data)
    sys.path[:] = dict.fromkeys([*path, *sys.path])
    importlib.invalidate_caches()
    return _Unpickler(io.BytesIO(factory)).load()


def changed_state_in(data: bytes) -> list[str]:
    """The parts of the factory's fingerprint that changed as the client itself ran it."""
    return list(pickle.loads(data)[2])


class _Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
    """Leaves out what differs from one run of the client to the next."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._sets: dict[int, tuple[int, Any]] = {}
        self._sources: dict[str, tuple[str, str]] = {}

    def reducer_override(self, value: Any) -> Any:
        if type(value) is CodeType:
            file = value.co_filename
            if file not in self._sources:
                self._sources[file] = _find_source(file)
            return _rebuild_code, (*self.dispatch_table[CodeType](value), *self._sources[file])
        # `from random import choice` must use the worker's generator, and not a copy of ours.
        owner = value.__self__ if inspect.isroutine(value) and hasattr(value, "__self__") else value
        for module, name in ((random, "_inst"), (np.random.mtrand, "_rand")):
            if owner is getattr(module, name):
                return getattr, (module, name) if owner is value else (owner, value.__name__)
        return super().reducer_override(value)

    def persistent_id(self, value: Any) -> Any:
        """A set's order depends on how it was filled, so a set of strings travels sorted."""
        if type(value) not in (set, frozenset) or not all(type(item) is str for item in value):
            return None
        number, _ = self._sets.setdefault(id(value), (len(self._sets), value))
        return number, type(value), sorted(value)


def _find_source(file: str) -> tuple[str, str]:
    """The name that tracebacks give some code, and its text if the worker cannot read that file."""
    if os.path.isfile(file):  # noqa: PTH113 (Path raises for a name that is too long.)
        return file, ""
    # A notebook's cell. Its own name changes with each kernel, so it is named after its text.
    text = "".join(linecache.getlines(file))
    return f"{CELL_PREFIX}{hashlib.sha256(text.encode()).hexdigest()[:8]}>", text


def _rebuild_code(build: Callable[..., CodeType], arguments: Any, file: str, text: str) -> CodeType:
    """Cloudpickle drops a function's file name, without which a traceback has no source lines."""
    if text:
        linecache.cache[file] = len(text), None, io.StringIO(text).readlines(), file
    return build(*arguments).replace(co_filename=file)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._sets: dict[int, Any] = {}

    def persistent_load(self, reference: Any) -> Any:
        number, kind, items = reference
        return self._sets.setdefault(number, kind(items))
