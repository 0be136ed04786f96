"""Two tanh layers on a one-hot observation. The last output is the value, the others logits."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from gymnasium import spaces
from onnx import TensorProto, helper, numpy_helper

from .kernels import HIDDEN, Array

LEARNING_RATE, LARGEST_GRADIENT = 7e-4, 0.5
KERNELS = "compiled" if find_spec("numba") else "kernels"


class Network:
    def __init__(self, space: spaces.Space[Any], actions: int, random: np.random.Generator) -> None:
        self._kernels = import_module(f".{KERNELS}", __package__)
        self._is_discrete = isinstance(space, spaces.Discrete)
        self._first_input: Array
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

    def outputs(self, codes: Array) -> Array:
        return self._layers(codes)[-1]

    def backpropagate(self, codes: Array, slope: Callable[[Array], Array]) -> None:
        """Fills `gradient`. `slope` gives the loss's derivative at the outputs."""
        _, _, w2, _, w3, _ = self._parameters
        g1, c1, g2, c2, g3, c3 = self._gradients
        first, second, outputs = self._layers(codes)
        error, ones = slope(outputs), np.ones(len(codes), np.float32)
        g3[:], c3[:] = second.T @ error, ones @ error
        error = (error @ w3.T) * (1 - second * second)
        g2[:], c2[:] = first.T @ error, ones @ error
        error = (error @ w2.T) * (1 - first * first)
        self._kernels.first_gradient(codes, self._first_input, error, g1)
        c1[:] = ones @ error

    def descend(self) -> None:
        """One step of Adam, with the gradient's norm clipped."""
        self._adam_steps += 1
        gradient, mean, square = self.gradient, self._mean, self._square
        shrink = LARGEST_GRADIENT / max(LARGEST_GRADIENT, float(gradient @ gradient) ** 0.5)
        rate = LEARNING_RATE * (1 - 0.999**self._adam_steps) ** 0.5 / (1 - 0.9**self._adam_steps)
        self._kernels.adam(self.flat, gradient, mean, square, np.float32(shrink), np.float32(rate))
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

    def _layers(self, codes: Array) -> tuple[Array, Array, Array]:
        w1, b1, w2, b2, w3, b3 = self._parameters
        first = np.tanh(self._kernels.first_layer(codes, self._first_input, w1) + b1)
        second = np.tanh(first @ w2 + b2)
        return first, second, second @ w3 + b3

    def _split(self, flat: Array) -> list[Array]:
        """Views of each layer's weights and bias."""
        views = []
        for rows, columns in self._shapes:
            layer, flat = np.split(flat, [(rows + 1) * columns])
            views += [layer[:-columns].reshape(rows, columns), layer[-columns:]]
        return views
