"""Batches infos a column at a time, straight from the packed tables that the server sends."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from rigline._wire.fast_path.info_tables import Table
from rigline._wire.tensors import Array


def with_tables(
    count: int,
    by_lane: dict[int, dict[Any, Any]],
    tables: Sequence[Table],
    batch: Callable[[dict[int, dict[Any, Any]]], dict[str, Any]],
    boxes_bools: bool,
) -> dict[str, Any]:
    """What `batch` would make of `by_lane` and the tables' rows, but a column at a time.

    With `boxes_bools`, it keeps NumPy's bool scalars as objects, as Gymnasium does.
    """
    if not by_lane and len(tables) == 1 and len(tables[0].rows) == count:
        return _whole(tables[0], count, boxes_bools)
    # Such a key could be taken for another's mask.
    if not any(f"{key}".startswith("_") for info in by_lane.values() for key in info):
        try:
            infos = batch(by_lane)
        except (TypeError, ValueError, OverflowError):
            # A table's row may come first, and choose a dtype that these values do fit.
            infos = None
        if infos is not None and all(
            _add_table(infos, count, table, boxes_bools) for table in tables
        ):
            if len(tables) == 1 and not by_lane:
                return infos
            firsts = {**by_lane, **{int(table.rows[0]): table.types for table in tables}}
            keys = (key for lane in sorted(firsts) for key in firsts[lane])
            return {name: infos[name] for key in keys for name in (key, f"_{key}")}
    every = dict(by_lane)
    for table in tables:
        every |= table.by_row()
    return batch(dict(sorted(every.items())))


def _whole(table: Table, count: int, boxes_bools: bool) -> dict[str, Any]:
    infos, mask = {}, np.frombuffer(b"\1" * count, bool)
    for key, column in _columns(table, boxes_bools):
        infos[key], infos["_" + key] = column.copy(), mask.copy()
    return infos


def _columns(table: Table, boxes_bools: bool) -> Iterator[tuple[str, Array]]:
    for key, column in table.columns():
        is_boxed = boxes_bools and column.dtype.kind == "b" and table.types[key] == "scalar"
        yield key, np.fromiter(column, object, len(column)) if is_boxed else column


def _add_table(infos: dict[str, Any], count: int, table: Table, boxes_bools: bool) -> bool:
    """False if a key has come before in another form, so that values have to be cast."""
    rows, mask = table.rows, np.zeros(count, bool)
    mask[rows] = True
    for key, column in _columns(table, boxes_bools):
        dtype, shape = column.dtype, (count, *column.shape[1:])
        if (array := infos.get(key)) is None:
            # An empty array of objects holds None.
            array = infos[key] = (np.empty if dtype.hasobject else np.zeros)(shape, dtype)
            infos["_" + key] = mask.copy()
        elif isinstance(array, np.ndarray) and (array.dtype, array.shape) == (dtype, shape):
            infos["_" + key] |= mask
        else:
            return False
        array[rows] = column
    return True
