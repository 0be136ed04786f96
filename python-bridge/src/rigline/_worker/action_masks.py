"""Reads and checks an environment's action masks, in the form that environment.proto gives."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, MultiBinary, MultiDiscrete

from rigline._worker import generators
from rigline._worker.introspection import layers

METHOD, INFO_KEY = "action_masks", "action_mask"


class MaskReader:
    """A mask is `action_masks()` if there is one, or else `info["action_mask"]`."""

    def __init__(self, env: Any) -> None:
        self._space = space = getattr(env, "action_space", None)
        self._counts = _choice_counts(space)
        self._spans = list(pairwise(accumulate(self._counts, initial=0)))
        self._shape = (sum(self._counts),)
        self.has_method = bool(self._counts) and _owner_of_method(env) is not None

    def read(self, env: Any, info: Any, has_ended: bool) -> bytes:
        """Returns b"" for no mask. Nobody acts after the last step, so its mask cannot fail it."""
        if not self._counts:
            return b""
        try:
            return self._read(env, info, may_be_empty=has_ended)
        except Exception:
            if has_ended:
                return b""
            raise

    def allowed_in_place_of(self, action: Any, env: Any, info: Any) -> Any:
        """The action, with each masked element moved on to the next choice that is allowed."""
        if not (mask := self.read(env, info, has_ended=False)):
            return action
        space: Any = self._space
        first = np.ravel(getattr(space, "start", 0))
        choices = (np.ravel(action) - first).tolist()
        for index, (start, end) in enumerate(self._spans):
            found = mask.find(1, start + choices[index], end)
            choices[index] = (found if found >= 0 else mask.find(1, start, end)) - start
        return (first + choices).astype(space.dtype).reshape(space.shape)[()]

    def _read(self, env: Any, info: Any, may_be_empty: bool) -> bytes:
        if self.has_method:
            source, given = f"{METHOD}()", getattr(_owner_of_method(env), METHOD)
            # It is not called at every step of a replay, so it must not use up random numbers.
            given = generators.look_with(given) if callable(given) else given
        else:
            source, given = f'info["{INFO_KEY}"]', info.get(INFO_KEY)
        if given is None:
            return b""
        is_ready = type(given) is np.ndarray and given.dtype == bool and given.shape == self._shape
        mask: bytes = (given if is_ready else self._flatten(source, given)).tobytes()
        for index, (start, end) in enumerate(() if may_be_empty else self._spans):
            if mask.find(1, start, end) < 0:
                where = f" for element {index} of the action" if len(self._spans) > 1 else ""
                raise ValueError(
                    f"The action mask from {source} allows no action{where}: {given!r:.200}. "
                    "Allow at least one, or end the episode."
                )
        return mask

    def _flatten(self, source: str, given: Any) -> Any:
        is_list = isinstance(given, list | tuple) and len(given) == len(self._counts)
        if is_list and [np.shape(part) for part in given] == [(n,) for n in self._counts]:
            given = np.concatenate(given)
        is_ragged = isinstance(given, list | tuple) and len(set(map(np.shape, given))) > 1
        mask = np.asarray(given, object if is_ragged else None)
        space = self._space
        if isinstance(space, MultiBinary) and mask.shape == space.shape and mask.dtype == np.int8:
            # Gymnasium's form: each bit must be 0, must be 1, or with 2 may be either.
            mask = np.stack([mask.ravel() != 1, mask.ravel() != 0], axis=1)
        if mask.ndim == 2 and [mask.shape[1]] * len(mask) == self._counts:
            mask = mask.ravel()
        if mask.shape != self._shape:
            raise ValueError(
                f"The action mask from {source} has the shape {mask.shape}, but {space} needs "
                f"{self._shape}, with one value for each choice. It is {given!r:.200}."
            )
        if mask.dtype.kind not in "biuf" or ((flags := mask.astype(bool)) != mask).any():
            raise ValueError(
                f"The action mask from {source} must hold bools, or 0 and 1, got {given!r:.200}."
            )
        return flags


def _choice_counts(space: Any) -> list[int]:
    """How many values each element of an action can take. Other spaces have no masks."""
    if isinstance(space, Discrete):
        return [int(space.n)]
    if isinstance(space, MultiDiscrete):
        return [int(count) for count in space.nvec.ravel()]
    return [2] * int(np.prod(space.shape)) if isinstance(space, MultiBinary) else []


def _owner_of_method(env: Any) -> Any:
    # This avoids running a property, which may not work before the first reset.
    for layer in layers(env):
        if hasattr(type(layer), METHOD) or METHOD in getattr(layer, "__dict__", ()):
            return layer
    return None
