"""The network's heavy arithmetic, in plain NumPy. `compiled.py` does the same with Numba.

`codes[row, i]` sets the one-hot input `first_input[i] + codes[row, i]`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

HIDDEN = 64


def first_layer(codes: Array, first_input: Array, weights: Array) -> Array:
    return np.asarray(_one_hot(codes, first_input, len(weights)) @ weights)


def first_gradient(codes: Array, first_input: Array, error: Array, gradient: Array) -> None:
    gradient[:] = _one_hot(codes, first_input, len(gradient)).T @ error


def adam(flat: Array, gradient: Array, mean: Array, square: Array, shrink: Any, rate: Any) -> None:
    mean += 0.1 * (shrink * gradient - mean)
    square += 0.001 * ((shrink * gradient) ** 2 - square)
    flat -= rate * mean / (np.sqrt(square) + 1e-5)


def _one_hot(codes: Array, first_input: Array, width: int) -> Array:
    matrix = np.zeros((len(codes), width), np.float32)
    np.put_along_axis(matrix, codes + first_input, 1, axis=1)
    return matrix
