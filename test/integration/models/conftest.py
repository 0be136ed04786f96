"""Serves the model that `npm run test:integration` installed."""

import json
import os
import socket
import subprocess
import time
from urllib.request import ProxyHandler, build_opener

import pytest

import rigline

SECONDS_TO_START = 120


def is_ready(origin):
    try:
        with build_opener(ProxyHandler({})).open(f"{origin}/health", timeout=5):
            return True
    except OSError:
        return False


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    origin = f"http://127.0.0.1:{port}"
    log = tmp_path_factory.mktemp("llama") / "server.log"
    command = [os.environ["LLAMA_SERVER"], "--model", os.environ["LLAMA_MODEL"], "--jinja"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--seed", "0"]
    # On a busy machine, threads that wait for each other are far slower than one.
    command += ["--parallel", "1", "--ctx-size", "8192", "--threads", "1"]
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as server:
        try:
            deadline = time.monotonic() + SECONDS_TO_START
            while not is_ready(origin):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield f"{origin}/v1"
        finally:
            server.kill()


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    # A small model rambles, and a CPU is slow.
    limits = {"concurrency": 1, "timeout_seconds": 300}
    models = [
        {"model": "openai/agent", "max_output_tokens": 96, **limits},
        {"model": "openai/designer", "max_output_tokens": 256, **limits},
    ]
    config = tmp_path / "serve.yaml"
    config.write_text(json.dumps({"models": models}))
    with rigline.serve(tmp_path / "data", config=config) as client:
        yield client
