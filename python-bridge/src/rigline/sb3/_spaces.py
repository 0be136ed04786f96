"""Stable-Baselines3 takes only tensors, in Dicts one level deep, and counts choices from 0."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from gymnasium import spaces

from rigline._errors import invalid
from rigline._wire.batches import Layout


def start_of(space: spaces.Space[Any]) -> Any:
    """Where a discrete space starts, or None if there is nothing to shift."""
    is_discrete = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
    start = getattr(space, "start", 0)
    return start if is_discrete and np.any(start) else None


def from_zero(space: spaces.Space[Any]) -> spaces.Space[Any]:
    shifted: Any = copy.deepcopy(space)
    if (start := start_of(space)) is not None:
        shifted.start = start * 0
    return shifted  # type: ignore[no-any-return]


class ObservationView:
    """`space` has the observation's tensors, named as the inputs of an ONNX policy are."""

    def __init__(self, served: spaces.Space[Any]) -> None:
        self._layout = Layout(served)
        leaves = self._layout.leaves
        kept = [leaf for leaf in leaves if leaf.is_tensor]
        if not kept:
            raise invalid(f"Stable-Baselines3 needs tensors, and {served!r:.200} holds none.")
        self.dropped = [leaf.name for leaf in leaves if not leaf.is_tensor]
        self.starts = {leaf.name: start_of(leaf.space) for leaf in kept}
        if len(self.starts) < len(kept):
            raise invalid(f'Two parts of {served!r:.200} have one name when joined with ".".')
        parts = [(leaf.name, from_zero(leaf.space)) for leaf in kept]
        self.space = parts[0][1] if self._layout.is_leaf else spaces.Dict(parts)

    def show(self, observation: Any) -> Any:
        """Of one observation, or of a batch."""
        shown = {}
        for leaf, part in zip(self._layout.leaves, self._layout.split(observation), strict=True):
            if leaf.is_tensor:
                start = self.starts[leaf.name]
                shown[leaf.name] = np.asarray(part if start is None else part - start)
        return shown[""] if self._layout.is_leaf else shown
