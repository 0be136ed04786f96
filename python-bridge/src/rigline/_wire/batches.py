"""Values of a space, to and from a Batch: one column for each leaf."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from rigline._wire.messages import pb
from rigline._wire.space_codec import is_text
from rigline._wire.tagged_json import dumps_plain, loads
from rigline._wire.tensors import read_column, write_column
from rigline._wire.values import TENSOR_SPACES, children, from_plain, to_plain


class Leaf:
    """A space that is neither a Dict nor a Tuple. `name` is its keys, joined with "."."""

    def __init__(self, space: spaces.Space[Any], name: str) -> None:
        self.space = space
        self.name = name
        self.is_tensor = isinstance(space, TENSOR_SPACES)
        self.is_discrete = isinstance(space, spaces.Discrete)
        self.is_text = is_text(space)

    def to_text(self, value: Any) -> str:
        if not self.is_text:
            return dumps_plain(to_plain(self.space, value))
        if not isinstance(value, str):
            raise ValueError(f"expected a string, got {value!r:.200}")
        if not value.isascii():
            # A lone surrogate fails here, where its row is still known.
            value.encode()
        return value

    def read(self, column: pb.Column, rows: int) -> Any:
        return read_column(column, rows) if self.is_tensor else self.from_texts(column.texts)

    def from_texts(self, texts: Sequence[str]) -> tuple[Any, ...]:
        if self.is_text:
            return tuple(texts)
        return tuple(from_plain(self.space, loads(text)) for text in texts)

    def write(self, column: pb.Column, values: Any, rows: int) -> None:
        if self.is_tensor:
            array = np.asarray(values)
            if array.dtype.kind not in "biuf":
                raise ValueError(f"expected numbers in {self.space}, got {values!r:.200}")
            if array.shape[:1] != (rows,):
                expected = (rows, *(self.space.shape or ()))
                raise ValueError(
                    f"expected shape {expected}, with one row for each lane, got {array.shape}"
                )
            write_column(column, array)
        elif not isinstance(values, list | tuple | np.ndarray) or len(values) != rows:
            raise ValueError(f"expected a list of {rows}, one for each lane, got {values!r:.200}")
        else:
            column.texts.extend([self.to_text(value) for value in values])


class Layout:
    """A space's leaves, depth first. A batch has the same branches as a single value."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self.space = space
        self.is_leaf = not isinstance(space, spaces.Dict | spaces.Tuple)
        self.leaves = list(_leaves(space, ""))
        # Most Dicts hold only leaves, and a worker splits one for every row.
        self._flat_keys: list[str] = []
        if isinstance(space, spaces.Dict) and not any(map(_is_branch, space.spaces.values())):
            self._flat_keys = list(space.spaces)

    def split(self, value: Any) -> list[Any]:
        if self._flat_keys and type(value) is dict:
            try:
                return [value[key] for key in self._flat_keys]
            except KeyError:
                pass  # The general path names the key.
        return [value] if self.is_leaf else _split(self.space, value, [])

    def join(self, parts: Sequence[Any]) -> Any:
        return parts[0] if self.is_leaf else _join(self.space, iter(parts))

    def read_columns(self, batch: pb.Batch, rows: int) -> list[Any]:
        """An array or a tuple for each leaf."""
        return [leaf.read(batch.columns[i], rows) for i, leaf in enumerate(self.leaves)]

    def read(self, batch: pb.Batch, rows: int) -> Any:
        """The rows together, as a vector environment batches them."""
        return self.join(self.read_columns(batch, rows))

    def read_rows(self, batch: pb.Batch, rows: int) -> list[Any]:
        """The rows apart, with the types that the environment gave them."""
        columns = self.read_columns(batch, rows)
        for i, leaf in enumerate(self.leaves):
            if leaf.is_discrete and not batch.columns[i].numpy_scalars:
                columns[i] = columns[i].tolist()
            elif leaf.is_tensor and not leaf.is_discrete and columns[i].ndim == 1:
                columns[i] = [np.array(scalar) for scalar in columns[i]]
        return self.join_rows(columns, rows)

    def join_rows(self, columns: Sequence[Any], rows: int) -> list[Any]:
        if self.is_leaf:
            return list(columns[0])
        return [self.join([column[row] for column in columns]) for row in range(rows)]

    def write(self, batch: pb.Batch, values: Any, rows: int) -> None:
        """Fills a Batch from batched values. Tensors keep their own dtype and shape."""
        self._write_columns(batch, self.split(values), rows)

    def write_one(self, batch: pb.Batch, value: Any) -> None:
        self._write_columns(batch, [[part] for part in self.split(value)], 1)

    def _write_columns(self, batch: pb.Batch, columns: list[Any], rows: int) -> None:
        batch.SetInParent()
        for leaf, values in zip(self.leaves, columns, strict=True):
            try:
                leaf.write(batch.columns.add(), values, rows)
            except (TypeError, ValueError) as error:
                raise ValueError(f"{leaf.name}: {error}" if leaf.name else str(error)) from None


def _leaves(space: spaces.Space[Any], name: str) -> Iterator[Leaf]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keyed = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, child in keyed:
            yield from _leaves(child, f"{name}.{key}" if name else str(key))
    else:
        yield Leaf(space, name)


# These run for every row, so they look at the attribute `spaces`: `isinstance` is
# slow on Dict and Tuple, which are abstract collections.
def _split(space: Any, value: Any, parts: list[Any]) -> list[Any]:
    branches = space.spaces.values() if isinstance(space.spaces, dict) else space.spaces
    for child, part in zip(branches, children(space, value), strict=True):
        if _is_branch(child):
            _split(child, part, parts)
        else:
            parts.append(part)
    return parts


def _join(space: Any, parts: Iterator[Any]) -> Any:
    if not _is_branch(space):
        return next(parts)
    if isinstance(space.spaces, dict):
        return {key: _join(child, parts) for key, child in space.spaces.items()}
    return tuple([_join(child, parts) for child in space.spaces])


def _is_branch(space: Any) -> bool:
    return hasattr(space, "spaces") and not isinstance(space, spaces.OneOf)
