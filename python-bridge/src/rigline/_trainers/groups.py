"""How many of a batch's groups teach nothing, because their rewards are all equal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rigline._arguments import number
from rigline._errors import invalid
from rigline._trainers.agent_lanes import Episode

DEFAULT_TOLERANCE = 1e-6


@dataclass(frozen=True)
class GroupCounts:
    """How many of a batch's groups give no gradient, because their rewards are all equal.

    Attributes:
        groups: The groups with at least two episodes that did not fault.
        equal: Those whose rewards are all equal.
        all_fail, all_pass: Those of `equal` in which no episode won, and in which all did.
        faults: The episodes that faulted, which count nowhere else.
    """

    groups: int = 0
    equal: int = 0
    all_fail: int = 0
    all_pass: int = 0
    faults: int = 0

    def shares(self) -> dict[str, float]:
        """Turns the counts into shares of `groups`.

        Returns:
            The shares "equal", "all_fail" and "all_pass", or {} if there are no groups.

        Example:
            >>> rigline.verl.GroupCounts(groups=4, equal=2, all_fail=2).shares()
            {'equal': 0.5, 'all_fail': 0.5, 'all_pass': 0.0}
        """
        counts = {"equal": self.equal, "all_fail": self.all_fail, "all_pass": self.all_pass}
        return {name: count / self.groups for name, count in counts.items() if self.groups}


def checked_tolerance(tolerance: float) -> float:
    if not number("tolerance", tolerance) >= 0:
        raise invalid(f"tolerance must be 0 or more, got {tolerance!r}.")
    return tolerance


def count_groups(groups: Iterable[Sequence[Episode]], tolerance: float) -> GroupCounts:
    counted = equal = all_fail = all_pass = faults = 0
    for group in groups:
        unfaulted = [episode for episode in group if episode.fault is None]
        faults += len(group) - len(unfaulted)
        if len(unfaulted) < 2:
            continue
        counted += 1
        rewards = [episode.reward for episode in unfaulted]
        if max(rewards) - min(rewards) <= tolerance:
            equal += 1
            all_fail += not any(episode.won for episode in unfaulted)
            all_pass += all(episode.won for episode in unfaulted)
    return GroupCounts(counted, equal, all_fail, all_pass, faults)
