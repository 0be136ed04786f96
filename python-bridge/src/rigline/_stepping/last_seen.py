"""Each lane's latest observation and flags, for masked resets and for reconnecting."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rigline._wire.messages import pb

# Partial results are merged once they hold this many rows for each lane, to bound their memory.
_MAX_ROWS_PER_LANE = 4


class LastSeen:
    """Keeps responses still encoded, so that a caller who edits a result cannot change them."""

    def __init__(self, count: int) -> None:
        self._count = count
        # By the lanes of their requests, oldest first. The empty tuple stands for all lanes.
        self._steps: dict[tuple[int, ...], pb.Steps] = {}
        self._partial_rows = 0

    @property
    def has_all_lanes(self) -> bool:
        return () in self._steps

    def add(self, lanes: Sequence[int], steps: pb.Steps) -> None:
        if not lanes:
            self._steps, self._partial_rows = {(): steps}, 0
            return
        if self._steps.pop(key := tuple(lanes), None) is None:
            self._partial_rows += len(key)
        self._steps[key] = steps
        if self._partial_rows > _MAX_ROWS_PER_LANE * self._count and self.has_all_lanes:
            self.merged()

    def entries(self) -> list[tuple[Sequence[int], pb.Steps]]:
        return list(self._steps.items())

    def merged(self) -> pb.Steps:
        """One row for every lane. It needs `has_all_lanes`."""
        (_, whole), *parts = self._steps.items()
        if not parts:
            return whole

        def patched(data: bytes, patches: list[bytes]) -> bytes:
            rows = np.frombuffer(data, np.uint8).reshape(self._count, -1).copy()
            for (lanes, _), patch in zip(parts, patches, strict=True):
                rows[list(lanes)] = np.frombuffer(patch, np.uint8).reshape(len(lanes), -1)
            return rows.tobytes()

        merged = pb.Steps(
            observations=whole.observations,
            terminated=patched(whole.terminated, [steps.terminated for _, steps in parts]),
            truncated=patched(whole.truncated, [steps.truncated for _, steps in parts]),
        )
        for index, column in enumerate(merged.observations.columns):
            newer = [steps.observations.columns[index] for _, steps in parts]
            if column.texts:
                for (lanes, _), part in zip(parts, newer, strict=True):
                    for lane, text in zip(lanes, part.texts, strict=True):
                        column.texts[lane] = text
            elif data := column.data:
                column.data = patched(data, [part.data for part in newer])
        self.add((), merged)
        return merged
