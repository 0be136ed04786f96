"""`kernels.py` in Numba. Most codes are 0, so each sum starts from all zeros and corrects it."""

import numpy as np
from numba import njit

from .kernels import HIDDEN, Array

compiled = njit(cache=True, fastmath=True, error_model="numpy")


@compiled
def first_layer(codes: Array, first_input: Array, weights: Array) -> Array:
    blank = np.zeros(HIDDEN, np.float32)
    for zero in first_input:
        for unit in range(HIDDEN):
            blank[unit] += weights[zero, unit]
    sums = np.empty((len(codes), HIDDEN), np.float32)
    for row in range(len(codes)):
        for unit in range(HIDDEN):
            sums[row, unit] = blank[unit]
        for i in range(len(first_input)):
            zero, code = first_input[i], codes[row, i]
            if code:
                for unit in range(HIDDEN):
                    sums[row, unit] += weights[zero + code, unit] - weights[zero, unit]
    return sums


@compiled
def first_gradient(codes: Array, first_input: Array, error: Array, gradient: Array) -> None:
    gradient.fill(0)
    total = np.zeros(HIDDEN, np.float32)
    for row in range(len(codes)):
        for unit in range(HIDDEN):
            total[unit] += error[row, unit]
        for i in range(len(first_input)):
            zero, code = first_input[i], codes[row, i]
            if code:
                for unit in range(HIDDEN):
                    gradient[zero + code, unit] += error[row, unit]
    # A zero's gradient is what the other values of its code leave over.
    end = len(gradient)
    for zero in first_input[::-1]:
        rest = total.copy()
        for other in range(zero + 1, end):
            for unit in range(HIDDEN):
                rest[unit] -= gradient[other, unit]
        for unit in range(HIDDEN):
            gradient[zero, unit] = rest[unit]
        end = zero


@compiled
def adam(
    flat: Array, gradient: Array, mean: Array, square: Array, shrink: np.float32, rate: np.float32
) -> None:
    for i in range(len(flat)):
        slope = shrink * gradient[i]
        mean[i] += np.float32(0.1) * (slope - mean[i])
        square[i] += np.float32(0.001) * (slope * slope - square[i])
        flat[i] -= rate * mean[i] / (np.sqrt(square[i]) + np.float32(1e-5))
