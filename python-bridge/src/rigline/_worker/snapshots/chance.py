"""An environment's random generators: its own members, and its lane's global ones."""

import pickle
import random
import warnings
import zlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from rigline._worker import generators
from rigline._worker.introspection import layers, names_of
from rigline._worker.snapshots.objects import Path, family_of, follow, per_class, walk

_MAX_KNOWN_STATES = 4096


class GeneratorPaths:
    """Remembers where each state had its generators, since finding them costs several steps."""

    def __init__(self) -> None:
        self._by_state: dict[int, list[Path]] = {}

    def find(self, state_key: int, env: Any) -> Iterable[Any]:
        """Copies that are given the same key must be in the same state."""
        if (paths := self._by_state.get(state_key)) is not None:
            roots = list(layers(env))
            known = [follow(roots, path) for path in paths]
            if all(_is_generator(type(each)) for each in known):
                return known
        if len(self._by_state) >= _MAX_KNOWN_STATES:
            self._by_state.clear()
        found = _generators_of(env)
        self._by_state[state_key] = list(found)
        return found.values()


def reseed(env: Any, seed: int, find: Callable[[Any], Iterable[Any]] | None = None) -> None:
    """Changes each generator in place, so that whatever refers to it draws the new numbers too."""
    try:
        for generator in find(env) if find else _generators_of(env).values():
            _reseed_one(generator, seed)
    except Exception as error:
        # The episode is still valid, and uses the random numbers of its own seed.
        problem = f"Cannot reseed {type(env).__name__} after a Stage: {error!r}"
        warnings.warn(problem, RuntimeWarning, stacklevel=1)
    generators.current().seed(seed)


def _reseed_one(generator: Any, seed: int) -> None:
    """Mixes the generator's next number into its seed, so that no two get the same seed."""
    if isinstance(generator, np.random.Generator):
        bits = generator.bit_generator
        bits.state = type(bits)([seed, int(bits.random_raw())]).state
    elif isinstance(generator, np.random.RandomState):
        generator.seed([*divmod(seed, 2**32), generator.randint(2**31)])
    elif isinstance(generator, random.Random):
        generator.seed(seed << 32 | generator.getrandbits(32))
    elif family := family_of(type(generator)):
        family.reseed(generator, seed)
    else:
        generator.manual_seed(seed ^ zlib.crc32(generator.get_state().numpy()))


def digest_of_generators(env: Any) -> int:
    """Digests the generators. Two plays from one seed differ if they use an unseeded one."""
    states: list[Any] = []
    for generator in _generators_of(env).values():
        if isinstance(generator, np.random.Generator):
            states.append(generator.bit_generator.state)
        elif isinstance(generator, np.random.RandomState):
            states.append(generator.get_state(legacy=False))
        elif isinstance(generator, random.Random):
            states.append(generator.getstate())
    return sum({zlib.crc32(pickle.dumps(state)) for state in states}) % 2**32


def _generators_of(env: Any) -> dict[Path, Any]:
    found = {}

    def visit(value: Any, path: Path) -> bool:
        if not _is_generator(type(value)) or generators.is_global(value):
            return False
        found[path] = value
        return True

    walk(list(layers(env)), visit, ())
    return found


@per_class
def _is_generator(kind: type) -> bool:
    if issubclass(kind, (np.random.Generator, np.random.RandomState, random.Random)):
        return kind is not random.SystemRandom
    return "torch.Generator" in names_of(kind) or hasattr(family_of(kind), "reseed")
