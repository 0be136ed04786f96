"""The state of the Arcade Learning Environment's emulator, for snapshots and fresh chance.

Its sticky actions draw from a Mersenne Twister, which a saved state holds as its last text. The
action that would be repeated is in no saved state, and cannot be read.
"""

import importlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

_WORDS = 624
#: The end of a text's length, and then the generator's words. Some builds add an index.
_TWISTER = re.compile(rb"\x00(?:\d+ ){623}")


def save(ale: Any) -> dict[str, Any]:
    state = ale.cloneState(include_rng=True)
    frames = _sticky_frames(ale, state)
    held = _find_held_action(ale, state, frames) if frames else None
    return {"emulator": (state.__getstate__(), held, frames)}


def load(ale: Any, parts: dict[str, Any]) -> None:
    data, held, frames = parts["emulator"]
    state = _state_of(data)
    if held is None:
        ale.restoreState(state)
    else:
        _restore_holding(ale, state, held, frames)


def reseed(ale: Any, seed: int) -> None:
    """Shuffles the generator's words, which leaves every length in the saved state as it is."""
    head, numbers, tail = _split(ale.cloneState(include_rng=True))
    words = [numbers[index] for index in np.random.default_rng(seed).permutation(_WORDS)]
    ale.restoreState(_state_of(head + b" ".join(words + numbers[_WORDS:]) + tail))


@contextmanager
def resetting_to_restore(layers: Sequence[Any]) -> Iterator[None]:
    """A seeded reset loads the game again, which takes as long as hundreds of steps."""
    games = [layer for layer in layers if hasattr(type(layer), "load_game")]
    for game in games:
        game.load_game = lambda: None
    try:
        yield
    finally:
        for game in games:
            del game.load_game


def _state_of(data: bytes) -> Any:
    kind = importlib.import_module("ale_py").ALEState
    state = kind.__new__(kind)
    state.__setstate__(data)
    return state


def _split(state: Any) -> tuple[bytes, list[bytes], bytes]:
    """The saved state before the generator's numbers, those numbers, and the rest."""
    data = state.__getstate__()
    starts = [match.start() + 1 for match in _TWISTER.finditer(data)]
    if not starts:
        raise ValueError("This version of ale-py saves its random generator in an unknown form.")
    start = starts[-1]
    end = start + int.from_bytes(data[start - 4 : start], "little")
    return data[:start], data[start:end].split(b" "), data[end:]


def _sticky_frames(ale: Any, state: Any) -> int:
    """How many of the next frames repeat the held action. Each draws for two players."""
    chance = ale.getFloat("repeat_action_probability")
    if not 0 < chance < 1:
        return 0
    numbers = [*map(int, _split(state)[1]), _WORDS]
    twister = np.random.MT19937(0)
    words = {"key": np.array(numbers[:_WORDS], np.uint32), "pos": numbers[_WORDS]}
    twister.state = {"bit_generator": "MT19937", "state": words}  # type: ignore[typeddict-item]
    frames = 0
    while twister.random_raw(2)[0] < chance * 2**32:
        frames += 1
    return frames


def _find_held_action(ale: Any, state: Any, frames: int) -> int:
    """One that does to those frames what the held one does. The emulator is left holding it."""

    def outcome() -> Any:
        for _ in range(frames):
            ale.act(0)
        reached = ale.cloneState()
        ale.restoreState(state)
        return reached

    expected = outcome()
    for action in (int(each.value) for each in ale.getLegalActionSet()):
        _restore_holding(ale, state, action, frames)
        if outcome().equals(expected):
            return action
    raise ValueError("Cannot take a snapshot: no action reproduces the emulator's sticky action.")


def _restore_holding(ale: Any, state: Any, action: int, frames: int) -> None:
    ale.restoreState(state)
    for _ in range(frames + 1):
        ale.act(action)
    ale.restoreState(state)
