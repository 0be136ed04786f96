"""Long paths on which chance decides which move is right. Only the far end is rewarded."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from .types import Reset, Step, Vector


class GustyBridge(gymnasium.Env[Vector, Any]):
    """Cross 26 planks, leaning left, not at all, or right against the gust. One mistake is a fall.

    The walker sees how far it has come, and the gust, which changes at random.
    """

    PLANKS = 26
    observation_space = Box(-1, 1, (2,))
    action_space = Discrete(3)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Reset:
        super().reset(seed=seed)
        self.plank, self.gust = 0, int(self.np_random.integers(-1, 2))
        return self.observe(), {}

    def step(self, action: int) -> Step:
        fell = int(action) - 1 != -self.gust
        self.plank += not fell
        if self.np_random.random() < 0.75:
            self.gust = int(self.np_random.integers(-1, 2))
        crossed = self.plank == self.PLANKS
        return self.observe(), float(crossed), fell or crossed, False, {"is_success": crossed}

    def observe(self) -> Vector:
        return np.array([self.plank / self.PLANKS, self.gust], np.float32)


class Signposts(gymnasium.Env[Vector, Any]):
    """Pass 18 junctions of four roads. A wrong road leads back to the start, and time runs on.

    Each sign shows a random one of four symbols, and each of three districts reads them its own
    way. So what is learnt near the end does not carry over to the start.
    """

    JUNCTIONS, DISTRICT = 18, 6
    ROADS = (2, 0, 3, 1), (1, 3, 0, 2), (3, 2, 1, 0)
    observation_space = Box(0, 1, (8,))
    action_space = Discrete(4)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Reset:
        super().reset(seed=seed)
        self.junction, self.symbol = 0, int(self.np_random.integers(4))
        return self.observe(), {}

    def step(self, action: int) -> Step:
        is_right = action == self.ROADS[self.junction // self.DISTRICT][self.symbol]
        self.junction = self.junction + 1 if is_right else 0
        self.symbol = int(self.np_random.integers(4))
        arrived = self.junction == self.JUNCTIONS
        return self.observe(), float(arrived), arrived, False, {"won": arrived}

    def observe(self) -> Vector:
        """The symbol and the district, both one-hot, and the share of the district passed."""
        district = min(self.junction // self.DISTRICT, 2)
        seen = np.zeros(8, np.float32)
        seen[self.symbol] = seen[4 + district] = 1
        seen[7] = self.junction / self.DISTRICT - district
        return seen


class Rapids(gymnasium.Env[Vector, Any]):
    """Paddle up 22 rapids. A wrong stroke washes the boat back by five of them.

    The current and the wind each come from a random side, and together they call for one of four
    strokes. Both are read with noise. In the upper half, eddies reverse the current's effect.
    """

    RAPIDS, SETBACK = 22, 5
    observation_space = Box(-np.inf, np.inf, (4,))
    action_space = Discrete(4)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Reset:
        super().reset(seed=seed)
        self.rapid = 0
        return self.change_weather(), {}

    def step(self, action: int) -> Step:
        is_right = action == 2 * (self.current != self.is_upper_half) + self.wind
        self.rapid = self.rapid + 1 if is_right else max(0, self.rapid - self.SETBACK)
        arrived = self.rapid == self.RAPIDS
        return self.change_weather(), float(arrived), arrived, False, {"is_success": arrived}

    @property
    def is_upper_half(self) -> bool:
        return 2 * self.rapid >= self.RAPIDS

    def change_weather(self) -> Vector:
        """Returns the two readings, the half of the river, and the share of it passed."""
        self.current, self.wind = (self.np_random.random(2) < 0.5).tolist()
        readings = self.np_random.normal([2 * self.current - 1, 2 * self.wind - 1], 0.2)
        return np.array([*readings, self.is_upper_half, self.rapid / self.RAPIDS], np.float32)
