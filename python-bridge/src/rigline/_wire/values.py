"""One value of a space, to and from the form that it has in plain JSON."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from rigline._wire.tensors import Array

TENSOR_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def as_tensor(value: Any, shape: tuple[int, ...]) -> Array:
    """Refuses what NumPy would silently broadcast or parse."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"expected numbers, got {value!r:.200}")
    if array.shape != shape:
        raise ValueError(f"expected shape {shape}, got {array.shape}")
    return array


def children(space: Any, value: Any) -> list[Any]:
    """The parts of a Dict's or a Tuple's value, in the space's order."""
    if isinstance(space, spaces.Dict):
        if not isinstance(value, Mapping):
            raise ValueError(f"expected a dict of {list(space.spaces)}, got {value!r:.200}")
        try:
            return [value[key] for key in space.spaces]
        except KeyError as error:
            raise ValueError(f"the key {error} is missing from {list(value)}") from None
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != len(space.spaces):
        raise ValueError(f"expected a tuple of {len(space.spaces)}, got {value!r:.200}")
    return list(value)


def to_plain(space: spaces.Space[Any], value: Any) -> Any:
    """Checks the value's structure, and returns data for `dumps_plain`."""
    if isinstance(space, TENSOR_SPACES):
        return as_tensor(value, space.shape or ())
    if isinstance(space, spaces.Dict):
        parts = zip(space.spaces.items(), children(space, value), strict=True)
        return {key: to_plain(child, part) for (key, child), part in parts}
    if isinstance(space, spaces.Tuple):
        return list(map(to_plain, space.spaces, children(space, value)))
    if isinstance(space, spaces.Sequence):
        if space.stack:
            return _unstack(space.feature_space, value)
        return [to_plain(space.feature_space, item) for item in value]
    if isinstance(space, spaces.OneOf):
        index, choice = value
        if not 0 <= index < len(space.spaces):
            raise ValueError(f"expected an index from 0 to {len(space.spaces) - 1}, got {index}")
        return [int(index), to_plain(space.spaces[index], choice)]
    if isinstance(space, spaces.Graph):
        nodes, edges, links = value
        if edges is not None and space.edge_space is not None:
            edges = _unstack(space.edge_space, edges)
        return {"nodes": _unstack(space.node_space, nodes), "edges": edges, "edge_links": links}
    if isinstance(space, spaces.Text) and not isinstance(value, str):
        raise ValueError(f"expected a string, got {value!r:.200}")
    return value


def from_plain(space: spaces.Space[Any], data: Any) -> Any:
    """Gives the types that the space's own `sample()` gives."""
    if isinstance(space, spaces.Discrete):
        return space.dtype.type(data)
    if isinstance(space, TENSOR_SPACES):
        return np.array(data, space.dtype).reshape(space.shape)
    if isinstance(space, spaces.Dict):
        return {key: from_plain(child, data[key]) for key, child in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(from_plain, space.spaces, data))
    if isinstance(space, spaces.Sequence):
        if space.stack:
            return _stack(space.feature_space, data)
        return tuple(from_plain(space.feature_space, item) for item in data)
    if isinstance(space, spaces.OneOf):
        return np.int64(data[0]), from_plain(space.spaces[data[0]], data[1])
    if isinstance(space, spaces.Graph):
        edges, links = data.get("edges"), data.get("edge_links")
        if edges is not None and space.edge_space is not None:
            edges = _stack(space.edge_space, edges)
        if links is not None:
            links = np.array(links, np.int32).reshape(-1, 2)
        return spaces.GraphInstance(_stack(space.node_space, data["nodes"]), edges, links)
    return data


def _unstack(space: spaces.Space[Any], stacked: Any) -> Any:
    if isinstance(space, TENSOR_SPACES):
        return as_tensor(stacked, (len(stacked), *(space.shape or ()))) if len(stacked) else []
    return [to_plain(space, item) for item in iterate(batch_space(space), stacked)]


def _stack(space: spaces.Space[Any], data: list[Any]) -> Any:
    if isinstance(space, TENSOR_SPACES):
        return np.array(data, space.dtype).reshape(len(data), *(space.shape or ()))
    out: Any = create_empty_array(space, len(data))
    return concatenate(space, [from_plain(space, item) for item in data], out) if data else out
