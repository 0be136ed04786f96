import os
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

ROOT = Path(__file__).resolve().parents[3]
OURS = ("RIGLINE_", "ONNXRUNTIME_", "PYTHONPATH", "npm_config_local_prefix", "npm_package_")


@pytest.fixture(scope="session")
def policy(tmp_path_factory):
    """An ONNX file for CartPole, which pushes the way that the pole leans."""
    weights = np.array([[0, 0], [0, 0], [-50, 50], [0, 0]], np.float32)
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["observation", "weights"], ["logits"])],
        "lean",
        [helper.make_tensor_value_info("observation", TensorProto.FLOAT, ["batch", 4])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 2])],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    path = tmp_path_factory.mktemp("policy") / "policy.onnx"
    path.write_bytes(model.SerializeToString())
    return path


@pytest.fixture
def variables(tmp_path):
    """A user's environment variables: nothing of the checkout, and an empty cache."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(OURS)}
    path = [place for place in os.get_exec_path() if not Path(place).is_relative_to(ROOT)]
    # A port that refuses, as onnxruntime-node's proxy: its install script fails on any machine.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield {
            **kept,
            "PATH": os.pathsep.join(path),
            "RIGLINE_CACHE": str(tmp_path / "cache"),
            "GLOBAL_AGENT_HTTP_PROXY": f"http://127.0.0.1:{closed.getsockname()[1]}",
        }


@pytest.fixture
def run(tmp_path, variables):
    """Runs a command in an empty folder outside the checkout, and returns what it printed."""

    def run(*command, **more):
        result = subprocess.run(
            command,
            cwd=tmp_path,
            env={**variables, **more},
            capture_output=True,
            text=True,
            timeout=1800,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.strip()

    return run
