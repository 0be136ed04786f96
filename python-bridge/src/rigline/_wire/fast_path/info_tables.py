"""Infos that hold only numbers and arrays, packed as InfoTable describes."""

import json
import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from rigline._wire.messages import pb
from rigline._wire.tensors import DTYPES, Array

_PLAIN: dict[type, str] = {bool: "bool", int: "int64", float: "float64"}
_FORMATS = dict(zip(DTYPES.values(), "?bhiqBHIQefd", strict=True))
_MAX_LAYOUTS = 256


class Packer:
    """Packs the infos that have the same keys and types as this one."""

    def __init__(self, info: dict[Any, Any]) -> None:
        fields, formats = [], "<"
        self._arrays: list[tuple[int, np.dtype[Any], tuple[int, ...]]] = []
        for index, (key, value) in enumerate(info.items()):
            # These mean something to typed JSON, or to a vector environment's infos.
            if type(key) is not str or key.startswith(("$", "_")) or key == "final_obs":
                raise TypeError(key)
            if type(value) in _PLAIN:
                kind, dtype, shape = "plain", np.dtype(_PLAIN[type(value)]), ()
            elif isinstance(value, np.generic) or (type(value) is np.ndarray and value.ndim):
                kind, dtype, shape = "array" if value.ndim else "scalar", value.dtype, value.shape
            else:
                raise TypeError(value)
            if dtype not in _FORMATS:
                raise TypeError(value)
            formats += f"{value.nbytes}s" if shape else _FORMATS[dtype]
            if shape:
                self._arrays.append((index, dtype, shape))
            fields.append({"key": key, "type": kind, "dtype": dtype.name, "shape": shape})
        self.fields_json = json.dumps(fields, separators=(",", ":"))
        self._pack = struct.Struct(formats).pack

    def pack(self, info: dict[Any, Any]) -> bytes | None:
        """None if an array has changed its form, or an int is too large."""
        values: Any = list(info.values()) if self._arrays else info.values()
        for index, dtype, shape in self._arrays:
            array = values[index]
            if array.shape != shape or array.dtype != dtype:
                return None
            values[index] = array.tobytes()
        try:
            return self._pack(*values)
        except struct.error:
            return None


class Packers(dict[tuple[Any, ...], Packer | None]):
    def find(self, info: dict[Any, Any]) -> Packer | None:
        signature = (*info, *map(type, info.values()))
        try:
            return self[signature]
        except KeyError:
            if len(self) >= _MAX_LAYOUTS:
                self.clear()
        try:
            self[signature] = Packer(info)
        except TypeError:
            self[signature] = None
        return self[signature]


class Table:
    """A decoded InfoTable. `rows` holds the row in the whole batch of each of its records."""

    def __init__(self, message: pb.InfoTable, lanes: Array | None) -> None:
        rows = np.array(message.rows[:], np.intp)
        self.rows = rows if lanes is None else lanes[rows]
        self.types, dtype = _layout(message.fields_json)
        self._records = np.ndarray(len(rows), dtype, message.records)

    def columns(self) -> Iterator[tuple[str, Array]]:
        """Views, which may be neither aligned nor writable."""
        return zip(
            self.types, map(self._records.__getitem__, self._records.dtype.names or ()), strict=True
        )

    def by_row(self) -> dict[int, dict[str, Any]]:
        """The infos as the environment gave them."""
        infos: dict[int, dict[str, Any]] = {row: {} for row in self.rows.tolist()}
        for key, column in self.columns():
            values = column.tolist() if self.types[key] == "plain" else column.copy()
            for info, value in zip(infos.values(), values, strict=True):
                info[key] = value
        return infos


@lru_cache(_MAX_LAYOUTS)
def _layout(fields_json: str) -> tuple[dict[str, str], np.dtype[Any]]:
    fields = json.loads(fields_json)
    known = {dtype.name: dtype for dtype in DTYPES.values()}
    parts = [(f"f{i}", known[each["dtype"]], tuple(each["shape"])) for i, each in enumerate(fields)]
    return {each["key"]: each["type"] for each in fields}, np.dtype(parts)
