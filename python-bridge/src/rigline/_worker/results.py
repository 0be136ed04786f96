"""Collects one request's rows into a Steps message."""

import struct
import traceback
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from rigline._wire.batches import Layout, Leaf
from rigline._wire.fast_path.fields import Parts, delimited
from rigline._wire.fast_path.info_tables import Packer, Packers
from rigline._wire.messages import pb, worker_pb
from rigline._wire.tagged_json import dumps_typed
from rigline._wire.tensors import DTYPES, dtype_code
from rigline._wire.values import as_tensor

# Field numbers, of Steps, Batch and Column.
_OBSERVATIONS, _REWARDS, _TERMINATED, _TRUNCATED = 1, 2, 3, 4
_COLUMNS = 1
_DATA = 3
# Looking it up in NumPy for each row would cost as much as the rest of the test.
_NDARRAY = np.ndarray


def printable(text: str) -> str:
    """Protobuf refuses lone surrogates, which file names can put in a traceback."""
    return text.encode(errors="backslashreplace").decode()


class Tensors:
    def __init__(self, leaf: Leaf) -> None:
        self.leaf = leaf
        self.shape = leaf.space.shape or ()
        code = dtype_code(leaf.space.dtype)
        self.dtype = DTYPES[code]
        self._heads = [
            pb.Column(dtype=code, shape=self.shape, numpy_scalars=flag).SerializeToString()
            for flag in (False, True)
        ]
        self.numpy_scalars = False
        self.reserve(1)

    def reserve(self, rows: int) -> None:
        self.values = np.zeros((rows, *self.shape), self.dtype)
        self._bytes = self.values.reshape(-1).view(np.uint8).data
        self._row_size = self.values.nbytes // rows

    def put(self, row: int, value: Any) -> None:
        kind = type(value)
        if self.leaf.is_discrete:
            self.numpy_scalars = kind is not int
            fits = kind is int or kind is self.dtype.type
        else:
            fits = kind is _NDARRAY and value.dtype == self.dtype and value.shape == self.shape
        self.values[row] = value if fits else as_tensor(value, self.shape)

    def blank(self, row: int) -> None:
        self.values[row] = 0

    def row_bytes(self, row: int) -> bytes:
        return bytes(self.values[row].tobytes())

    def encode(self, rows: int) -> Parts:
        data = self._bytes[: rows * self._row_size]
        return [self._heads[self.numpy_scalars], *delimited(_DATA, [data])]


class Texts:
    def __init__(self, leaf: Leaf) -> None:
        self.leaf = leaf
        self.reserve(1)

    def reserve(self, rows: int) -> None:
        self.values = [""] * rows

    def put(self, row: int, value: Any) -> None:
        self.values[row] = self.leaf.to_text(value)

    def blank(self, row: int) -> None:
        self.values[row] = "" if self.leaf.is_text else "null"

    def row_bytes(self, row: int) -> bytes:
        return self.values[row].encode()

    def encode(self, rows: int) -> Parts:
        return [pb.Column(texts=self.values[:rows]).SerializeToString()]


class Results:
    """Its buffers serve one request after another, so each reply is sent before the next begins."""

    def __init__(self, layout: Layout, packs_infos: bool) -> None:
        self._layout = layout
        self._packers = Packers() if packs_infos else None
        self.columns = [(Tensors if leaf.is_tensor else Texts)(leaf) for leaf in layout.leaves]
        self._capacity = 1
        # Most observations are one array, in their space's own dtype, and need no more checks.
        self._array: Tensors | None = None
        if layout.is_leaf and isinstance(only := self.columns[0], Tensors):
            self._array = None if only.leaf.is_discrete else only
        self.begin(0)

    def begin(self, rows: int) -> None:
        if rows > self._capacity:
            self._capacity = rows
            for column in self.columns:
                column.reserve(rows)
        self.rewards = [0.0] * rows
        self.terminated = bytearray(rows)
        self.truncated = bytearray(rows)
        self.infos: dict[int, str] = {}
        self.tables: defaultdict[Packer, dict[int, bytes]] = defaultdict(dict)
        self.faults: dict[int, str] = {}
        #: The action mask of each row that has one.
        self.masks: dict[int, bytes] = {}

    def add(
        self, row: int, observation: Any, reward: Any, terminated: Any, truncated: Any, info: Any
    ) -> None:
        """Copies everything at once, because environments reuse their buffers."""
        array = self._array
        if (
            array is not None
            and type(observation) is _NDARRAY
            and observation.dtype == array.dtype
            and observation.shape == array.shape
        ):
            array.values[row] = observation
        else:
            self._add_leaves(row, observation)
        self.rewards[row] = float(reward)
        if terminated:
            self.terminated[row] = 1
        if truncated:
            self.truncated[row] = 1
        if not isinstance(info, dict):
            raise TypeError(f"The info must be a dict, got {info!r:.200}")
        if info:
            packer = None if self._packers is None else self._packers.find(info)
            if packer and (record := packer.pack(info)) is not None:
                self.tables[packer][row] = record
            else:
                self.infos[row] = dumps_typed(info)

    def keep_first(self, rows: int) -> None:
        """Drops the later rows, which must not have been filled."""
        del self.rewards[rows:], self.terminated[rows:], self.truncated[rows:]

    def add_fault(self, row: int) -> None:
        """Replaces whatever the row holds with the exception being handled."""
        self.faults[row] = printable(traceback.format_exc())
        for column in self.columns:
            column.blank(row)
        self.rewards[row] = self.terminated[row] = self.truncated[row] = 0
        self.infos.pop(row, None)
        self.masks.pop(row, None)
        for records in self.tables.values():
            records.pop(row, None)

    def row(self, row: int) -> list[bytes | str]:
        """A row's observation, as it is in each column of a message."""
        return [
            column.row_bytes(row) if isinstance(column, Tensors) else column.values[row]
            for column in self.columns
        ]

    def digest(self, row: int, step: Sequence[Any]) -> int:
        """Digests what a step returned, using the row as scratch space.

        It reads only the info's bools, such as a success, since other values may be timings.
        """
        observation, reward, terminated, truncated, info = step
        self.add(row, observation, reward, False, False, {})
        flags = [(key, bool(each)) for key, each in info.items() if type(each) in (bool, np.bool_)]
        digest = zlib.crc32(
            repr((float(reward), bool(terminated), bool(truncated), flags)).encode()
        )
        for column in self.columns:
            digest = zlib.crc32(column.row_bytes(row), digest)
        return digest

    def encode(
        self,
        replayed: Sequence[int] = (),
        peaks: Sequence[float] = (),
        unwrapped: Sequence[float] = (),
        snapshot_results: Sequence[worker_pb.SnapshotResult] = (),
    ) -> Parts:
        rows = len(self.rewards)
        batch: Parts = []
        for column in self.columns:
            batch += delimited(_COLUMNS, column.encode(rows))
        parts = delimited(_OBSERVATIONS, batch)
        parts += delimited(_REWARDS, [struct.pack(f"<{rows}d", *self.rewards)])
        parts += delimited(_TERMINATED, [self.terminated])
        parts += delimited(_TRUNCATED, [self.truncated])
        if self.infos or self.tables or self.faults or self.masks or any(replayed) or unwrapped:
            rest = worker_pb.Steps(unwrapped=unwrapped, snapshot_results=snapshot_results)
            if any(replayed):
                rest.replayed.extend(replayed)
                rest.peaks.extend(peaks)
            if self.infos:
                rest.infos.extend([self.infos.get(row, "") for row in range(rows)])
            for packer, records in self.tables.items():
                if records:
                    joined = b"".join(records.values())
                    rest.info_tables.add(
                        rows=records, fields_json=packer.fields_json, records=joined
                    )
            if self.masks:
                rest.action_masks.extend([self.masks.get(row, b"") for row in range(rows)])
            if self.faults:
                rest.faults.rows.extend(self.faults)
                rest.faults.texts.extend(self.faults.values())
            parts.append(rest.SerializeToString())
        return parts

    def _add_leaves(self, row: int, observation: Any) -> None:
        try:
            parts = self._layout.split(observation)
        except ValueError as error:
            raise ValueError(f"The observation does not fit its space: {error}") from None
        for index, column in enumerate(self.columns):
            try:
                column.put(row, parts[index])
            except (TypeError, ValueError, OverflowError) as error:
                leaf = column.leaf
                what = f"The observation's {leaf.name!r}" if leaf.name else "The observation"
                raise ValueError(f"{what} does not fit {leaf.space}: {error}") from None
