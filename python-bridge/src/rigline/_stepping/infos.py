"""Batches infos as `VectorEnv._add_info` does, but keeps every value.

Gymnasium lets the first lane choose each dtype, and casts the other lanes to it. JavaScript has one
type of number, so a hook's 0 on one lane would cut its 0.5 on the next.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rigline._wire.tensors import Array


def batch_infos(count: int, by_lane: Mapping[int, dict[Any, Any]]) -> dict[str, Any]:
    columns: dict[Any, dict[int, Any]] = {}
    for lane, info in by_lane.items():
        for key, value in info.items():
            columns.setdefault(key, {})[lane] = value
    batched: dict[str, Any] = {}
    for key, column in columns.items():
        is_nested = all(isinstance(value, dict) for value in column.values())
        batched[key] = batch_infos(count, column) if is_nested else _array(count, column)
        mask = np.zeros(count, bool)
        mask[list(column)] = True
        batched[f"_{key}"] = mask
    return batched


def join_infos(parts: Sequence[tuple[int, dict[Any, Any]]]) -> dict[str, Any]:
    """Joins batched infos, each with its number of rows, end to end."""
    if len(parts) == 1:
        return parts[0][1]
    rows = [_row(infos, row) for count, infos in parts for row in range(count)]
    # Observations stay objects, whatever their shape, as Gymnasium's `final_obs` does.
    finals = _pop_objects(rows, "final_obs")
    replayed = _pop_objects([info.get("rigline", {}) for info in rows], "stage_observations")
    joined = batch_infos(len(rows), dict(enumerate(rows))) | finals
    if replayed:
        joined["rigline"] |= replayed
    return joined


def _pop_objects(rows: Sequence[dict[Any, Any]], key: str) -> dict[str, Array]:
    """Takes a key out of each row, and batches its values as objects."""
    mask = np.array([key in row for row in rows])
    if not mask.any():
        return {}
    values = np.fromiter((row.pop(key, None) for row in rows), object, len(rows))
    return {key: values, f"_{key}": mask}


def _row(infos: dict[Any, Any], row: int) -> dict[Any, Any]:
    return {
        key: _row(column, row) if isinstance(column, dict) else column[row]
        for key, column in infos.items()
        if (mask := infos.get(f"_{key}")) is not None and mask[row]
    }


def _array(count: int, column: dict[int, Any]) -> Array:
    array = _zeros(count, list(column.values()))
    for lane, value in column.items():
        array[lane] = value
    return array


def _zeros(count: int, values: list[Any]) -> Array:
    """An array that can hold all the values. An empty array of objects holds None."""
    types = {type(value) for value in values}
    if types <= {bool, np.bool_}:
        return np.zeros(count, bool)
    if types == {np.ndarray} and len({(value.dtype, value.shape) for value in values}) == 1:
        return np.zeros((count, *values[0].shape), values[0].dtype)
    if all(kind in (int, float) or issubclass(kind, np.number) for kind in types):
        dtype = np.result_type(*map(np.dtype, types))
        limit = 2**63 if dtype.kind in "iu" else 2**53
        integers = (int(value) for value in values if isinstance(value, int | np.integer))
        if dtype.kind == "u" or all(-limit <= value < limit for value in integers):
            return np.zeros(count, dtype)
    return np.empty(count, object)
