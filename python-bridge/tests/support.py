"""Assertions and small tools that the tests share."""

import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import rigline

ROOT = Path(__file__).resolve().parents[2]
CORRIDOR = "py:envs:Corridor"


def assert_same(actual, expected, path="value"):
    """Equal types, dtypes, shapes and bits, all the way down."""
    assert type(actual) is type(expected), f"{path}: {actual!r} is not like {expected!r}"
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys(), path
        for key, item in expected.items():
            assert_same(actual[key], item, f"{path}[{key!r}]")
    elif isinstance(expected, np.ndarray | np.generic) and expected.dtype != object:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), path
        assert actual.tobytes() == expected.tobytes(), f"{path}: {actual!r} != {expected!r}"
    elif isinstance(expected, list | tuple | np.ndarray):
        assert getattr(actual, "dtype", None) == getattr(expected, "dtype", None), path
        assert len(actual) == len(expected), path
        for index, item in enumerate(expected):
            assert_same(actual[index], item, f"{path}[{index}]")
    elif isinstance(expected, float):
        assert repr(actual) == repr(expected), path
    else:
        assert actual == expected, path


def without_facts(result):
    """A reset's or a step's result, less Rigline's own info."""

    def strip(info):
        kept = {key: value for key, value in info.items() if key not in ("rigline", "_rigline")}
        return {key: strip(value) if key == "final_info" else value for key, value in kept.items()}

    return (*result[:-1], strip(result[-1]))


@contextmanager
def refused(code, match=None):
    with pytest.raises(rigline.RiglineError, match=match) as caught:
        yield caught
    assert caught.value.code == code, caught.value


def stage(*actions):
    return {"stage": {"actions": list(actions)}}


def hook(name, **options):
    return {"contract": {"use": name, **options}}


def go_right(observations):
    return np.ones(len(observations), int)


def linear_model(weights, bias, input_name="observation", outputs=("logits",)):
    """ONNX bytes for `input @ weights + bias`."""
    weights, bias = np.array(weights, np.float32), np.array(bias, np.float32)

    def tensor(name, width):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])

    graph = helper.make_graph(
        [helper.make_node("Gemm", [input_name, "weights", "bias"], [name]) for name in outputs],
        "linear",
        [tensor(input_name, weights.shape[0])],
        [tensor(name, weights.shape[1]) for name in outputs],
        [numpy_helper.from_array(weights, "weights"), numpy_helper.from_array(bias, "bias")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return model.SerializeToString()


def onnx_model(nodes, inputs, outputs, **constants):
    """ONNX bytes. Inputs and outputs map names to shapes. All but "actions" hold floats."""

    def tensors(shapes):
        kinds = {"actions": TensorProto.INT64}
        return [
            helper.make_tensor_value_info(name, kinds.get(name, TensorProto.FLOAT), shape)
            for name, shape in shapes.items()
        ]

    values = [numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()]
    graph = helper.make_graph(nodes, "policy", tensors(inputs), tensors(outputs), values)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return model.SerializeToString()


@contextmanager
def public_server(*arguments):
    """Runs `rigline serve` as an operator would, and gives its address."""
    command = ["node", ROOT / "bin/rigline.js", "serve", "--listen", "127.0.0.1:0"]
    command += ["--python", sys.executable, *arguments]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parent
    ) as process:
        try:
            ready = (line for line in process.stdout if line.startswith("listening on "))
            yield next(ready, "").removeprefix("listening on ").strip()
        finally:
            process.terminate()


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")
