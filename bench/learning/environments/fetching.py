"""Fetching things in order, with moves that slip, and a clock and noise in the observation."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from .types import Reset, Step, Vector


class Errands(gymnasium.Env[Vector, Any]):
    """Walk to three shops of a 9 x 9 town in order, from a random corner house, within 70 steps.

    One move in ten goes a random way. The observation is the place, which shop is next, the time,
    and three readings that are pure noise.
    """

    SIZE, STEPS = 9, 70
    SHOPS = (7, 7), (1, 6), (7, 1)
    MOVES = (1, 0), (0, 1), (-1, 0), (0, -1)
    observation_space = Box(-np.inf, np.inf, (9,))
    action_space = Discrete(4)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Reset:
        super().reset(seed=seed)
        self.x, self.y = self.np_random.integers(3, size=2).tolist()
        self.visited = self.steps = 0
        return self.observe(), {}

    def step(self, action: int) -> Step:
        slips = self.np_random.random() < 0.1
        across, along = self.MOVES[self.np_random.integers(4) if slips else action]
        self.x = min(self.SIZE - 1, max(0, self.x + across))
        self.y = min(self.SIZE - 1, max(0, self.y + along))
        self.visited += (self.x, self.y) == self.SHOPS[self.visited]
        self.steps += 1
        done = self.visited == len(self.SHOPS)
        return self.observe(), float(done), done, self.steps >= self.STEPS, {"is_success": done}

    def observe(self) -> Vector:
        place = self.x / 4 - 1, self.y / 4 - 1
        wanted = (self.visited == shop for shop in range(len(self.SHOPS)))
        noise = self.np_random.normal(0, 0.5, 3).tolist()
        return np.array([*place, *wanted, self.steps / self.STEPS, *noise], np.float32)


class Crane(gymnasium.Env[Vector, Any]):
    """Drive a crane along a rail of 16 bays, and lift five crates in order, within 80 steps.

    The episode's manifest, one of two, says where the crates lie. The actions are left, right and
    lift, and 15% of them do nothing. Lifting where there is no crate jams the hook, which ends the
    episode. The observation is the crane's place and a sensor of whether the next crate is below,
    both noisy, the manifest, the time left, and which crate is next.
    """

    BAYS, STEPS = 16, 80
    MANIFESTS = (13, 3, 10, 1, 8), (2, 11, 4, 14, 6)
    observation_space = Box(-np.inf, np.inf, (9,))
    action_space = Discrete(3)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Reset:
        super().reset(seed=seed)
        self.bay = int(self.np_random.integers(5, 11))
        self.manifest = int(self.np_random.integers(2))
        self.crates = list(self.MANIFESTS[self.manifest])
        self.time_left = self.STEPS
        return self.observe(), {}

    def step(self, action: int) -> Step:
        jammed = False
        if self.np_random.random() >= 0.15:
            if action < 2:
                self.bay = min(self.BAYS - 1, max(0, self.bay + (1 if action else -1)))
            elif self.bay == self.crates[0]:
                self.crates.pop(0)
            else:
                jammed = self.bay not in self.crates
        self.time_left -= 1
        done = not self.crates
        return self.observe(), float(done), done or jammed, self.time_left <= 0, {"success": done}

    def observe(self) -> Vector:
        place = self.np_random.normal(self.bay / 4 - 2, 0.05)
        below = self.np_random.normal(self.crates[:1] == [self.bay], 0.1)
        wanted = (len(self.crates) == left for left in range(5, 0, -1))
        clock = self.time_left / self.STEPS
        return np.array([place, below, 2 * self.manifest - 1, clock, *wanted], np.float32)


class Kitchen(gymnasium.Env[Vector, Any]):
    """Fetch four ingredients in order, from the corners of a kitchen with an island, in 90 steps.

    The cook starts anywhere along the near wall. The actions are four moves and take, and one move
    in eight veers to a side. The observation is the place, the time left, which ingredient is next,
    and the noisy readings of two thermometers.
    """

    WIDTH, DEPTH, STEPS = 9, 6, 90
    ISLAND = frozenset((x, y) for x in range(2, 7) for y in (2, 3))
    SHELVES = (8, 5), (0, 0), (0, 5), (8, 0)
    MOVES = (1, 0), (0, 1), (-1, 0), (0, -1)
    observation_space = Box(-np.inf, np.inf, (9,))
    action_space = Discrete(5)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Reset:
        super().reset(seed=seed)
        self.place = int(self.np_random.integers(self.WIDTH)), 0
        self.taken, self.time_left = 0, self.STEPS
        return self.observe(), {}

    def step(self, action: int) -> Step:
        if action == len(self.MOVES):
            self.taken += self.place == self.SHELVES[self.taken]
        else:
            veer = {0: 1, 1: -1}.get(int(self.np_random.integers(16)), 0)
            across, along = self.MOVES[(action + veer) % 4]
            x, y = self.place[0] + across, self.place[1] + along
            if 0 <= x < self.WIDTH and 0 <= y < self.DEPTH and (x, y) not in self.ISLAND:
                self.place = x, y
        self.time_left -= 1
        done = self.taken == len(self.SHELVES)
        return self.observe(), float(done), done, self.time_left <= 0, {"is_success": done}

    def observe(self) -> Vector:
        place = self.place[0] / 4 - 1, self.place[1] / 2.5 - 1
        wanted = (self.taken == shelf for shelf in range(len(self.SHELVES)))
        heat = self.np_random.normal(0.3, 0.4, 2).tolist()
        return np.array([*place, self.time_left / self.STEPS, *wanted, *heat], np.float32)
