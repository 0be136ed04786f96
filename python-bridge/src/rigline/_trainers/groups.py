"""How many of a batch's groups teach nothing, because their rewards are all equal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rigline._arguments import invalid, number
from rigline._trainers.agent_lanes import Episode

DEFAULT_TOLERANCE = 1e-6


@dataclass(frozen=True)
class GroupCounts:
    """Faulted episodes count only in `faults`. A group needs two others to count at all."""

    groups: int = 0
    equal: int = 0
    """Groups whose rewards are all equal. `all_fail` and `all_pass` are among these."""
    all_fail: int = 0
    all_pass: int = 0
    faults: int = 0

    def shares(self) -> dict[str, float]:
        """Of the groups that count. With none there is no share, and this is empty."""
        counts = {"equal": self.equal, "all_fail": self.all_fail, "all_pass": self.all_pass}
        return {name: count / self.groups for name, count in counts.items() if self.groups}


def checked_tolerance(tolerance: float) -> float:
    if not number("tolerance", tolerance) >= 0:
        raise invalid(f"tolerance must be a number from 0 up, got {tolerance!r}.")
    return tolerance


def count_groups(groups: Iterable[Sequence[Episode]], tolerance: float) -> GroupCounts:
    counted = equal = all_fail = all_pass = faults = 0
    for group in groups:
        sound = [episode for episode in group if episode.fault is None]
        faults += len(group) - len(sound)
        if len(sound) < 2:
            continue
        counted += 1
        rewards = [episode.reward for episode in sound]
        if max(rewards) - min(rewards) <= tolerance:
            equal += 1
            all_fail += not any(episode.won for episode in sound)
            all_pass += all(episode.won for episode in sound)
    return GroupCounts(counted, equal, all_fail, all_pass, faults)
