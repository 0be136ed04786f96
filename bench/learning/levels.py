"""Levels laid out by MiniGrid's own generators, as one byte a cell."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import gymnasium
import numpy as np
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX

# Walls around the level, as far as the agent can see.
MARGIN = 6


def code(kind: str, colour: int = 0, state: int = 0) -> int:
    return int(18 * OBJECT_TO_IDX[kind] + 3 * colour + state)


EMPTY, WALL = code("empty"), code("wall", COLOR_TO_IDX["grey"])
# The code of each kind and colour, in its first state.
_CODES = {
    kind: {name: code(kind, colour) for name, colour in COLOR_TO_IDX.items()}
    for kind in ("wall", "door", "key", "ball", "box", "goal")
}


@dataclass(frozen=True)
class Level:
    """Places are indexes into `cells`, whose rows include the margin."""

    cells: bytes
    boxed: dict[int, int]
    # The code of the object that wins when it is picked up, which no other object shares.
    prize: int | None
    place: int
    direction: int
    mission: str


class Draws:
    """Gives what `default_rng(seed).integers` gives, several times faster, as plain integers."""

    def __init__(self, seed: int | None) -> None:
        self._words = self._generate(np.random.PCG64(seed))

    def integers(self, low: int, high: int) -> int:
        span = high - low
        if span == 1:
            return low
        # Lemire's method, as in NumPy: the few products that would be biased are drawn again.
        while (product := next(self._words) * span) & 0xFFFFFFFF < 0x100000000 % span:
            pass
        return low + (product >> 32)

    @staticmethod
    def _generate(bits: np.random.PCG64) -> Iterator[int]:
        while True:
            yield from bits.random_raw(64).astype("<u8").view("<u4").tolist()


@cache
def generator(gym_id: str) -> Any:
    return gymnasium.make(gym_id).unwrapped


@lru_cache(maxsize=4096)
def seeded_level(gym_id: str, seed: int) -> Level:
    return lay_out(gym_id, Draws(seed))


def lay_out(gym_id: str, draws: Draws) -> Level:
    real = generator(gym_id)
    real._np_random, real._rand_int = draws, draws.integers
    real.agent_pos, real.agent_dir = (-1, -1), -1
    real._gen_grid(real.width, real.height)

    width, stride = real.width, real.width + 2 * MARGIN
    corner = MARGIN * stride + MARGIN
    cells, boxed = bytearray(_blank(width, real.height)), {}
    for index, thing in [pair for pair in enumerate(real.grid.grid) if pair[1] is not None]:
        place = corner + index + index // width * 2 * MARGIN
        cells[place] = _CODES[thing.type][thing.color]
        if thing.type == "door":
            cells[place] += thing.encode()[2]
        elif thing.contains:
            boxed[place] = _CODES[thing.contains.type][thing.contains.color]
    prize = _CODES[real.obj.type][real.obj.color] if hasattr(real, "obj") else None
    if prize is not None and cells.count(prize) != 1:
        raise ValueError(f"{gym_id} has no stand-in: its target does not look unique.")
    x, y = real.agent_pos
    place = int(corner + y * stride + x)
    return Level(bytes(cells), boxed, prize, place, int(real.agent_dir), real.mission)


@cache
def _blank(width: int, height: int) -> bytes:
    return np.pad(np.full((height, width), EMPTY, np.uint8), MARGIN, constant_values=WALL).tobytes()
