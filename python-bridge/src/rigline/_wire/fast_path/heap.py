"""Keeps the memory of large responses in the process from one step to the next."""

import math

import numpy as np

from rigline._wire.batches import Layout

#: gRPC, protobuf and NumPy together hold fewer copies of a response than this.
_COPIES = 8
#: glibc ignores a block of 32 MB or more.
_MAX_BYTES = 31 << 20


def reserve_for(observations: Layout, rows: int) -> None:
    """Spares each step of images the page faults that would otherwise take half of its time.

    glibc gives freed memory back to the system, beyond twice the largest block that it has freed.
    """
    spaces = [leaf.space for leaf in observations.leaves if leaf.is_tensor]
    size = sum(math.prod(each.shape or ()) * np.dtype(each.dtype).itemsize for each in spaces)
    np.empty(min(_COPIES * rows * size, _MAX_BYTES), np.uint8)
