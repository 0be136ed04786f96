"""What a trainer and its workers exchange under a lease.

The trainer writes actions into shared memory, and sends each worker the step's number as one byte.
A worker writes its lanes' results, and answers with that number and a status in one byte. A number
that is sent twice is only answered again, so Ctrl-C cannot make either side lose its place.
"""

import math
import mmap
import os
import pickle
import struct
import tempfile
from collections.abc import Sequence
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np

from rigline._wire.batches import Layout
from rigline._wire.tensors import DTYPES, Array, dtype_code

#: Step numbers wrap around here. An answer is `number + STEP_NUMBERS * status`.
STEP_NUMBERS = 64
#: The worker finished the step, or did so and can play no more, or left it to the server.
FINISHED, LAST, UNFINISHED = range(3)

_CACHE_LINE = 64
_MAX_ITEM_BYTES = 8
_NOTE_BYTES = 4 << 20
_LENGTH = struct.Struct("<I")

#: A row of each column: bytes for a tensor, and otherwise text.
Row: TypeAlias = list[bytes | str]


class Notes(NamedTuple):
    """The results of one worker's step that have no fixed size."""

    #: The lane, Outcome and return of each episode that ended.
    ends: list[tuple[int, int, float]]
    #: The lane and the lease's number of each episode that started.
    starts: list[tuple[int, int]]
    #: The fields, lanes and records of each InfoTable.
    tables: list[tuple[str, list[int], bytes]]
    #: The columns of observations that came as NumPy scalars.
    numpy_scalars: list[int]
    #: These are by lane.
    infos: dict[int, str]
    masks: dict[int, bytes]
    #: The last observation and info, where the next episode started in the same step.
    finals: dict[int, tuple[Row, str]]
    #: By column and then lane, the observations that are not tensors.
    texts: dict[int, dict[int, str]]


class StepArrays(NamedTuple):
    """A row for each lane."""

    #: The columns that are tensors, by their index.
    observations: dict[int, Array]
    rewards: Array
    terminated: Array
    truncated: Array
    #: For each worker.
    notes: list[memoryview]


def anonymous_file() -> IO[bytes]:
    """It has no name, so it goes with the last process that holds it, however that ends."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("rigline"), "r+b")
    return tempfile.TemporaryFile()


class SharedArrays:
    """Steps use the two `steps` in turn, so one that fails leaves the one before it whole."""

    def __init__(
        self, descriptor: int, observations: Layout, actions: Layout, lanes: int, workers: int
    ) -> None:
        self._action_shapes = [(lanes, *(leaf.space.shape or ())) for leaf in actions.leaves]
        tensors = {
            index: ((lanes, *(leaf.space.shape or ())), DTYPES[dtype_code(leaf.space.dtype)])
            for index, leaf in enumerate(observations.leaves)
            if leaf.is_tensor
        }
        size = sum(math.prod(shape) * dtype.itemsize for shape, dtype in tensors.values())
        note_bytes = _NOTE_BYTES + size // workers
        step = [*tensors.values(), ((lanes,), "<f8"), ((lanes,), "?"), ((lanes,), "?")]
        step += [((note_bytes,), "u1")] * workers
        room = [((math.prod(shape) * _MAX_ITEM_BYTES,), "u1") for shape in self._action_shapes]
        arrays = iter(_map_arrays(descriptor, room + step + step))
        self._action_bytes = [next(arrays) for _ in room]
        self.steps = [
            StepArrays(
                {index: next(arrays) for index in tensors},
                next(arrays),
                next(arrays),
                next(arrays),
                [next(arrays).data for _ in range(workers)],
            )
            for _ in range(2)
        ]

    def actions(self, dtypes: Sequence[int]) -> list[Array]:
        """The columns of actions, as these dtypes."""
        columns = zip(self._action_shapes, dtypes, self._action_bytes, strict=True)
        return [np.ndarray(shape, DTYPES[code], memory) for shape, code, memory in columns]


def write_notes(memory: memoryview, notes: Notes) -> bool:
    """False if they do not fit."""
    data = pickle.dumps(tuple(notes)) if any(notes) else b""
    if _LENGTH.size + len(data) > len(memory):
        return False
    memory[: _LENGTH.size + len(data)] = _LENGTH.pack(len(data)) + data
    return True


def read_notes(memory: memoryview) -> Notes | None:
    """Only a private server's workers write these, and its client trusts their pickles."""
    (size,) = _LENGTH.unpack_from(memory)
    return Notes(*pickle.loads(memory[_LENGTH.size : _LENGTH.size + size])) if size else None


def _map_arrays(descriptor: int, forms: Sequence[tuple[tuple[int, ...], Any]]) -> list[Array]:
    offsets = [0]
    for shape, dtype in forms:
        lines = math.ceil(math.prod(shape) * np.dtype(dtype).itemsize / _CACHE_LINE)
        offsets.append(offsets[-1] + lines * _CACHE_LINE)
    if os.fstat(descriptor).st_size == 0:
        os.ftruncate(descriptor, offsets[-1])
    memory = mmap.mmap(descriptor, offsets[-1])
    return [np.ndarray(*form, memory, at) for form, at in zip(forms, offsets, strict=False)]
