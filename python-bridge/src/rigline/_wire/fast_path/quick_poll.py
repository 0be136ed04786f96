"""Waits for a process that usually answers at once."""

from __future__ import annotations

import os
import select
from time import perf_counter

_QUICK_SECONDS = 0.001
_SLOW_IN_A_ROW = 2


class QuickPoll:
    """Stays awake while answers are quick, and offers its core to other processes meanwhile.

    Waking a process costs more than a cheap step, and the kernel may wake it on a busy core.
    """

    def __init__(self, poll: select.poll) -> None:
        self._poll = poll.poll
        self._slow_streak = 0

    def wait(self, may_spin: bool, milliseconds: float | None = None) -> list[tuple[int, int]]:
        """As `poll.poll` does."""
        poll, until = self._poll, perf_counter() + _QUICK_SECONDS
        ready: list[tuple[int, int]] = []
        if may_spin and self._slow_streak < _SLOW_IN_A_ROW:
            while not (ready := poll(0)) and perf_counter() < until:
                os.sched_yield()
        ready = ready or poll(milliseconds)
        self._slow_streak = 0 if perf_counter() < until else self._slow_streak + 1
        return ready
