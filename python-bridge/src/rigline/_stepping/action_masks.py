"""The action masks that resets and steps have carried."""

from collections.abc import Sequence

import numpy as np

from rigline._wire.tensors import Array


def read_masks(data: bytes, rows: int) -> Array | None:
    """A row of bools for each row of a message, or None if it has no masks."""
    return np.frombuffer(data, bool).reshape(rows, -1).copy() if data else None


class LatestMasks:
    def __init__(self, count: int) -> None:
        self._count = count
        #: A row for each lane, once any lane has had a mask.
        self.rows: Array | None = None

    def add(self, lanes: Sequence[int], data: bytes) -> None:
        """No lanes means all of them. A lane that has no mask now allows every action."""
        if not data and self.rows is None:
            return
        masks = read_masks(data, len(lanes) or self._count)
        if self.rows is None and masks is not None:
            self.rows = np.ones((self._count, masks.shape[1]), bool)
        if self.rows is not None:
            self.rows[list(lanes) or slice(None)] = True if masks is None else masks
