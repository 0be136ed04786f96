"""Plays a Stage's actions after a reset, within the reset's own request."""

from __future__ import annotations

import hashlib
import pickle
from time import monotonic
from typing import Any, NamedTuple

from rigline._worker.memory import Growth
from rigline._worker.pulse import Pulse
from rigline._worker.results import Results
from rigline._worker.snapshots import Shortcut, Snapshots, offers_snapshots, restore, take

# A shorter one is always replayed.
_SHORTEST_STAGE = 8


class Stage(NamedTuple):
    seed: int | None
    options: str
    actions: list[Any]


class Replayer:
    def __init__(self, results: Results, pulse: Pulse, growth: Growth) -> None:
        self._results = results
        self._pulse = pulse
        self._snapshots: Snapshots | None = Snapshots(growth)

    def play(self, env: Any, stage: Stage, reset_info: dict[Any, Any], row: int) -> int:
        """Fills the row, and says how many actions were played. Skipped ones count."""
        snapshots, actions = self._snapshots, stage.actions
        may_skip = len(actions) >= _SHORTEST_STAGE and stage.seed is not None
        if snapshots is None or not (may_skip and offers_snapshots(env)):
            return self._step(env, actions, reset_info, row)[0]
        key = hashlib.sha256(pickle.dumps(stage)).digest()
        shortcut, arrival = snapshots.find(key), snapshots.arrival(key)
        try:
            if shortcut is None:
                played, taken = self._step(env, actions, reset_info, row, takes=bool(arrival))
                snapshots.note(key, self._results.digest(row), taken)
                return played
            self._pulse.beat_if_due()
            restore(env, shortcut)
            self._step(env, actions[-1:], reset_info, row, shortcut.total)
            if self._results.digest(row) != arrival:
                raise RuntimeError(
                    "After restore(), a Stage's last action gave another observation or reward "
                    "than in its replay. Does snapshot() hold all the state?"
                )
            return len(actions)
        except BaseException:
            # A fault in or after either method must not come back at every reset.
            if arrival:
                self._snapshots = None
            raise

    def _step(
        self,
        env: Any,
        actions: list[Any],
        reset_info: dict[Any, Any],
        row: int,
        total: float = 0.0,
        takes: bool = False,
    ) -> tuple[int, Shortcut | None]:
        pulse, taken = self._pulse, None
        for played, action in enumerate(actions, start=1):
            if takes and played == len(actions):
                pulse.beat_if_due()
                taken = take(env, total)
            if monotonic() > pulse.due:
                pulse.beat()
            observation, reward, terminated, truncated, info = env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        self._results.add(row, observation, total, terminated, truncated, {**reset_info, **info})
        return played, taken
