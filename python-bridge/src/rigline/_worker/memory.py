"""How much this process has grown, apart from what building its environments took."""

import os
import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic

_SECONDS_BETWEEN_READINGS = 0.01


class Growth:
    def __init__(self) -> None:
        self._statm: int | None = None
        with suppress(OSError):
            self._statm = os.open("/proc/self/statm", os.O_RDONLY)
        self._allowed = self._resident()
        self._after_first_load: int | None = None
        self._megabytes = 0
        self._stale_at = 0.0

    def megabytes(self) -> int:
        if (now := monotonic()) > self._stale_at:
            self._stale_at = now + _SECONDS_BETWEEN_READINGS
            self._megabytes = max(0, self._resident() - self._allowed) >> 20
        return self._megabytes

    @contextmanager
    def excused(self) -> Iterator[None]:
        before = self._resident()
        try:
            yield
        finally:
            self._allowed += max(0, self._resident() - before)
            self._after_first_load = self._after_first_load or self._allowed

    def unloaded(self) -> None:
        """Counts what a closed environment leaves behind as growth, except the first imports."""
        self._allowed = self._after_first_load or self._allowed
        self._stale_at = 0.0

    def _resident(self) -> int:
        if self._statm is not None:
            return int(os.pread(self._statm, 128, 0).split()[1]) * resource.getpagesize()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return peak if sys.platform == "darwin" else peak * 1024
