"""Two tanh layers on a one-hot observation. The last output is the value, the others logits."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]

HIDDEN, LEARNING_RATE, LARGEST_GRADIENT = 64, 7e-4, 0.5


class Inputs:
    """A batch as a one-hot matrix with no row twice, and no column that is always zero."""

    def __init__(self, network: "Network", codes: Array) -> None:
        whole_rows = np.ascontiguousarray(codes).view(f"V{codes[0].nbytes}").ravel()
        _, firsts, self.row_of = np.unique(whole_rows, return_index=True, return_inverse=True)
        matrix = network.one_hot(codes[firsts])
        self.columns = np.flatnonzero(matrix.any(axis=0))
        self.matrix = matrix.take(self.columns, axis=1)


class Network:
    def __init__(self, space: spaces.Space[Any], actions: int, random: np.random.Generator) -> None:
        self._is_discrete = isinstance(space, spaces.Discrete)
        if isinstance(space, spaces.Discrete):
            self._first_input, self._width = np.zeros(1, np.int64), int(space.n)
        else:
            # Each of the 7x7 cells in view holds one of 11 objects, 6 colours and 3 states.
            self._first_input = (20 * np.arange(49)[:, None] + [0, 11, 17]).ravel()
            self._width = 49 * 20
        self._shapes = [(self._width, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN, actions + 1)]
        # One flat array each, so that a step of Adam is a few calls.
        size = sum((rows + 1) * columns for rows, columns in self._shapes)
        self.flat, self.gradient, self._mean, self._square = np.zeros((4, size), np.float32)
        self._parameters, self._gradients = self._split(self.flat), self._split(self.gradient)
        scales = 0.6 / len(self._first_input) ** 0.5, 0.15, 0.002
        for weights, scale in zip(self._parameters[::2], scales, strict=True):
            weights[:] = scale * random.standard_normal(weights.shape)
        self._adam_steps = 0

    def codes(self, observations: Any) -> Array:
        """One row of small integers for each observation of a batch."""
        batch = np.asarray(observations if self._is_discrete else observations["image"])
        return batch.reshape(len(batch), -1)

    def code(self, observation: Any) -> Array:
        return np.ravel(observation if self._is_discrete else observation["image"])

    def one_hot(self, codes: Array) -> Array:
        matrix = np.zeros((len(codes), self._width), np.float32)
        row_starts = np.arange(0, matrix.size, self._width)[:, None]
        matrix.ravel()[codes + self._first_input + row_starts] = 1
        return matrix

    def outputs(self, codes: Array) -> Array:
        weights = self._parameters[0]
        summed = weights[codes[:, 0]] if self._is_discrete else self.one_hot(codes) @ weights
        return self._layers(summed)[-1]

    def all_outputs(self, inputs: Inputs) -> Array:
        summed = inputs.matrix @ self._parameters[0][inputs.columns]
        return np.asarray(self._layers(summed)[-1][inputs.row_of])

    def backpropagate(self, inputs: Inputs, rows: Array, slope: Callable[[Array], Array]) -> None:
        """Fills `gradient`. `slope` gives the loss's derivative at the outputs for these rows."""
        w1, _, w2, _, w3, _ = self._parameters
        distinct, row_of = np.unique(inputs.row_of[rows], return_inverse=True)
        matrix = inputs.matrix[distinct]
        first, second, outputs = self._layers(matrix @ w1[inputs.columns])
        width = outputs.shape[1]
        cells = (row_of[:, None] * width + np.arange(width)).ravel()
        summed = np.bincount(cells, slope(outputs[row_of]).ravel())
        error = summed.reshape(-1, width).astype(np.float32)

        g1, c1, g2, c2, g3, c3 = self._gradients
        g3[:], c3[:] = second.T @ error, error.sum(axis=0)
        error = (error @ w3.T) * (1 - second * second)
        g2[:], c2[:] = first.T @ error, error.sum(axis=0)
        error = (error @ w2.T) * (1 - first * first)
        g1[:] = 0
        g1[inputs.columns], c1[:] = matrix.T @ error, error.sum(axis=0)

    def descend(self) -> None:
        """One step of Adam with the gradient's norm clipped. It uses `gradient` as scratch."""
        self._adam_steps += 1
        work, mean, square = self.gradient, self._mean, self._square
        norm = float(work @ work) ** 0.5
        if norm > LARGEST_GRADIENT:
            work *= LARGEST_GRADIENT / norm
        # The moments are kept as decaying sums, and scaled to averages in `rate`.
        mean *= 0.9
        mean += work
        square *= 0.999
        square += np.square(work, out=work)
        rate = LEARNING_RATE * (1 - 0.999**self._adam_steps) ** 0.5 / (1 - 0.9**self._adam_steps)
        np.sqrt(square, out=work)
        work += 1e-5 / 0.001**0.5
        np.divide(mean, work, out=work)
        work *= rate * 0.1 / 0.001**0.5
        self.flat -= work
        if self._adam_steps % 100 == 0:
            # The moments of idle inputs would decay into subnormal numbers, which are slow.
            mean[np.abs(mean) < 1e-25] = 0
            square[square < 1e-30] = 0

    def forget_moments(self) -> None:
        self._mean[:] = self._square[:] = self._adam_steps = 0

    def to_onnx(self) -> bytes:
        """The policy alone. Summing rows of the first weights stands in for the one-hot input."""
        w1, b1, w2, b2, w3, b3 = self._parameters
        constants = {"w1": w1, "b1": b1, "w2": w2, "b2": b2, "w3": w3[:, :-1], "b3": b3[:-1]}
        constants |= {"first_input": self._first_input, "axis": np.array([1], np.int64)}
        describe = helper.make_tensor_value_info
        if self._is_discrete:
            given = describe("state", TensorProto.INT64, ["N"])
        else:
            given = describe("image", TensorProto.UINT8, ["N", 7, 7, 3])
        nodes = [
            helper.make_node("Cast", [given.name], ["codes"], to=TensorProto.INT64),
            helper.make_node("Flatten", ["codes"], ["flat"]),
            helper.make_node("Add", ["flat", "first_input"], ["active"]),
            helper.make_node("Gather", ["w1", "active"], ["rows"]),
            helper.make_node("ReduceSum", ["rows", "axis"], ["total"], keepdims=0),
            helper.make_node("Add", ["total", "b1"], ["z1"]),
            helper.make_node("Tanh", ["z1"], ["first"]),
            helper.make_node("Gemm", ["first", "w2", "b2"], ["z2"]),
            helper.make_node("Tanh", ["z2"], ["second"]),
            helper.make_node("Gemm", ["second", "w3", "b3"], ["logits"]),
        ]
        logits = describe("logits", TensorProto.FLOAT, ["N", len(b3) - 1])
        values = [numpy_helper.from_array(value, name) for name, value in constants.items()]
        graph = helper.make_graph(nodes, "policy", [given], [logits], values)
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        return bytes(model.SerializeToString())

    def _layers(self, summed: Array) -> tuple[Array, Array, Array]:
        _, b1, w2, b2, w3, b3 = self._parameters
        first = np.tanh(summed + b1)
        second = np.tanh(first @ w2 + b2)
        return first, second, second @ w3 + b3

    def _split(self, flat: Array) -> list[Array]:
        """Views of each layer's weights and bias."""
        views = []
        for rows, columns in self._shapes:
            layer, flat = np.split(flat, [(rows + 1) * columns])
            views += [layer[:-columns].reshape(rows, columns), layer[-columns:]]
        return views
