"""A plain start loads only what it uses."""

import json
import re
import subprocess
import sys

import rigline

UNUSED_BY_THE_SERVER = re.compile(
    r"/node_modules/(yaml|re2js|ws|ajv|jiti|acorn|sucrase|@grpc/reflection|@ai-sdk|@jitl|onnx[^/]*)/"
    r"|/dist/(rigger|experiments|conformance|dashboard|server/http)/"
    r"|/dist/envs/(builtin/household|benchmarks/(qa|harbor))/"
)
UNUSED_BY_THE_CLIENT = {"torch", "tqdm", "onnx", "onnxruntime", "minigrid", "ray", "rigline.aio"}


def test_the_server_loads_no_heavy_module_for_a_step_of_cartpole(tmp_path, monkeypatch):
    monkeypatch.setenv("NODE_V8_COVERAGE", str(tmp_path))
    with rigline.serve() as rig, rig.make("cartpole") as env:
        env.reset()
        env.step(0)
    reports = [json.loads(file.read_text()) for file in tmp_path.iterdir()]
    loaded = [script["url"] for report in reports for script in report["result"]]
    assert any(url.endswith("/dist/envs/builtin/cartpole.js") for url in loaded)
    assert list(filter(UNUSED_BY_THE_SERVER.search, loaded)) == []


def test_importing_the_client_loads_no_heavy_module():
    program = "import sys, rigline; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "rigline" in loaded
    assert UNUSED_BY_THE_CLIENT.isdisjoint(loaded)
