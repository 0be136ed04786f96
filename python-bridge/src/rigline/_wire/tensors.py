"""Arrays as little-endian buffers."""

from collections.abc import Sequence
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from rigline._wire.messages import pb

Array: TypeAlias = NDArray[Any]

# In the order of the protocol's Dtype enum, which starts at 1.
_NAMES = ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")
DTYPES: dict[int, np.dtype[Any]] = {
    code: np.dtype(f"<{name}") for code, name in enumerate(_NAMES, start=1)
}
_CODES = {dtype.newbyteorder(order): code for code, dtype in DTYPES.items() for order in ("<", ">")}


def dtype_code(dtype: Any) -> pb.Dtype.ValueType:
    code = _CODES.get(dtype)
    if code is None:
        raise ValueError(f"expected booleans, integers or floats of up to 64 bits, got {dtype}")
    return cast("pb.Dtype.ValueType", code)


def to_bytes(array: Array) -> bytes:
    return array.astype(DTYPES[dtype_code(array.dtype)], copy=False).tobytes()


def from_bytes(data: bytes, code: int, shape: Sequence[int]) -> Array:
    """Returns a writable array that shares nothing with `data`."""
    return np.ndarray(tuple(shape), DTYPES[code], data).copy()


def write_column(column: pb.Column, array: Array) -> None:
    """Fills a Column with an array whose first axis is the rows."""
    column.dtype = dtype_code(array.dtype)
    if array.ndim > 1:
        column.shape.extend(array.shape[1:])
    column.data = to_bytes(array)


def read_column(column: pb.Column, rows: int) -> Array:
    return from_bytes(column.data, column.dtype, (rows, *column.shape[:]))
