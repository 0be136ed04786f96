"""Gives each lane its own state of the global random generators: Python's, NumPy's and torch's.

Copying a Mersenne Twister's state costs more than a cheap environment's step. So the functions of
`random` and `numpy.random` are replaced by ones that forward to the current lane's generator, which
is made at its first use. torch's cannot be replaced, but its state is quick to swap.
"""

import copy
import importlib
import os
import random
import sys
from collections.abc import Callable
from functools import cached_property, wraps
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import numpy as np

_mtrand: Any = np.random.mtrand

#: The seed for imports and constructors, when every copy must be built the same.
BUILD_SEED = 0


class Generators:
    """One state of the global generators. With no seed, it starts from the system's entropy."""

    def __init__(self, seed: int | None = None) -> None:
        self._seed = seed
        self._spare: np.random.RandomState | None = None
        #: Out of date while these are the current generators.
        self.torch_state: Any = None

    @cached_property
    def python(self) -> random.Random:
        return random.Random(self._seed)

    @cached_property
    def numpy(self) -> np.random.RandomState:
        # A new one takes ten times as long as seeding an old one.
        generator, seed = self._spare or np.random.RandomState(), self._seed
        generator.seed(seed if seed is None or seed < 2**32 else divmod(seed, 2**32))
        return generator

    def seed(self, seed: int | None) -> None:
        """Starts the current generators afresh, as `random.seed(seed)` and its like would."""
        self._seed = seed
        vars(self).pop("python", None)
        self._spare = vars(self).pop("numpy", self._spare)
        self.load_torch(None)

    def load_torch(self, state: Any) -> None:
        if _torch is None:
            return
        if state is not None:
            _torch.set_state(state)
        else:
            _torch.manual_seed(_entropy() if self._seed is None else self._seed)

    def was_used(self) -> bool:
        """Whether anything has drawn from these seeded generators, which are the current ones."""
        if _torch is not None:
            unused = type(_torch)().manual_seed(self._seed)
            if not _torch.get_state().equal(unused.get_state()):
                return True
        return "python" in vars(self) or "numpy" in vars(self)

    def snapshot(self) -> Any:
        """Returns the state of the current generators, in a form that can be pickled."""
        python, numpy = vars(self).get("python"), vars(self).get("numpy")
        return (
            python and python.getstate(),
            numpy and numpy.get_state(legacy=False),
            _torch and _torch.get_state().numpy(),
        )

    def restore(self, snapshot: Any) -> None:
        """Restores a snapshot. Call it after a reset with the seed of the snapshot's episode."""
        python, numpy, torch = snapshot
        self.seed(self._seed)
        if python:
            self.python.setstate(python)
        if numpy:
            self.numpy.set_state(numpy)
        if torch is not None:
            self.load_torch(importlib.import_module("torch").from_numpy(torch))


class _Lookahead(Generators):
    """Draws what a lane would draw next, and leaves the lane's own generators as they are."""

    def __init__(self, lane: Generators) -> None:
        super().__init__(lane._seed)
        self._lane = lane
        self.torch_state = lane.torch_state

    @cached_property
    def python(self) -> random.Random:
        return copy.copy(self._lane.python)

    @cached_property
    def numpy(self) -> np.random.RandomState:
        return copy.deepcopy(self._lane.numpy)


_current = Generators()
#: torch's default generator, once torch has been imported.
_torch: Any = None


def build_seed_for(seed: int | None) -> int | None:
    """A constructor must not draw the same numbers as the reset that follows it."""
    return None if seed is None else (seed + 0x9E3779B97F4A7C15) % 2**64


def current() -> Generators:
    return _current


def use(generators: Generators) -> None:
    """Makes these the global generators. Call it before every call into an environment."""
    global _current
    if _torch is not None and generators is not _current:
        _current.torch_state = _torch.get_state()
        generators.load_torch(generators.torch_state)
    _current = generators


def use_copy_of(generators: Generators) -> None:
    """Uses a copy of these generators, so that a call such as `render` cannot alter the episode."""
    if _torch is not None:
        _current.torch_state = _torch.get_state()
    use(_Lookahead(generators))


def look_with(call: Callable[[], Any]) -> Any:
    """Calls into the current lane's copy, and leaves the lane's generators as they are."""
    lane = _current
    use_copy_of(lane)
    try:
        return call()
    finally:
        use(lane)


class _PythonProxy(random.Random):
    def __reduce__(self) -> Any:
        return _current.python.__reduce__()


class _NumpyProxy(np.random.RandomState):
    def __reduce__(self) -> Any:
        return _current.numpy.__reduce__()

    @property
    def _bit_generator(self) -> Any:  # type: ignore[override]
        return _current.numpy._bit_generator


def is_global(generator: Any) -> bool:
    """Whether this is a proxy for the current lane's generator."""
    return type(generator) in (_PythonProxy, _NumpyProxy)


def install() -> None:
    """Call it before importing the user's code, so that `from random import choice` is covered."""
    python, numpy = _PythonProxy(), _NumpyProxy()
    _forward(random, vars(random)["_inst"], python, "python")
    _forward(np.random, _mtrand._rand, numpy, "numpy")
    # SciPy, scikit-learn and NetworkX reach the global generators by these names.
    vars(random)["_inst"], _mtrand._rand = python, numpy
    for name in ("get_bit_generator", "set_bit_generator"):
        setattr(np.random, name, _on_current_numpy(getattr(np.random, name)))
    # As `random` itself does, so that forked children do not all draw the same numbers.
    os.register_at_fork(after_in_child=lambda: setattr(_current, "python", random.Random()))
    sys.meta_path.insert(0, _TorchFinder())


def _forward(module: ModuleType, original: Any, proxy: Any, kind: str) -> None:
    for name in dir(original):
        if name.startswith("_") or not callable(getattr(original, name)):
            continue
        setattr(type(proxy), name, _forwarder(type(proxy), name, kind))
        if getattr(getattr(module, name, None), "__self__", None) is original:
            setattr(module, name, getattr(proxy, name))


def _forwarder(proxy_class: type, name: str, kind: str) -> Callable[..., Any]:
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(getattr(_current, kind), name)(*args, **kwargs)

    method.__name__, method.__qualname__ = name, f"{proxy_class.__name__}.{name}"
    return method


def _on_current_numpy(function: Callable[..., Any]) -> Callable[..., Any]:
    """For NumPy's functions that reach into its global generator in C, past any proxy."""

    @wraps(function, assigned=("__name__", "__qualname__", "__doc__"))
    def call(*args: Any, **kwargs: Any) -> Any:
        proxy, _mtrand._rand = _mtrand._rand, _current.numpy
        try:
            return function(*args, **kwargs)
        finally:
            _mtrand._rand = proxy

    return call


class _TorchFinder:
    """Takes over torch's generator as soon as torch is imported, before its importer can draw."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "torch" else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_seed(module: ModuleType) -> None:
            global _torch
            execute(module)
            _torch = getattr(module, "default_generator", None)
            _current.load_torch(None)

        spec.loader.exec_module = execute_and_seed  # type: ignore[method-assign]
        return spec


def _entropy() -> int:
    return int.from_bytes(os.urandom(8), "little")
