"""This client on each protobuf and beside Ray, and each side against the first release."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
EPOCH = Path(__file__).with_name("rigged_epoch.py")
FIRST_RELEASE = "f7bbe5a"
CLIENT = str(ROOT / "python-bridge/src")
STEP = """
import {}
import google.protobuf
with rigline.serve() as rig, rig.make("gym:CartPole-v1") as env:
    env.reset(seed=0)
    print(google.protobuf.__version__, env.step(0)[1])
"""
REFUSAL = """
import rigline
try:
    with rigline.serve() as rig:
        rig.make("cartpole")
except rigline.RiglineError as error:
    print(error.code, "Upgrade the server" in error.message)
"""


@pytest.mark.parametrize("version", ["4.22", "4.25", "5", "6", "7"])
def test_the_client_steps_on_each_protobuf_beside_ray(run, tmp_path, version):
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", "protobuf"]
    run(*pip, f"protobuf=={version}.*")
    for imports in ("ray, rigline", "rigline, ray"):
        path = f"{tmp_path / 'protobuf'}:{CLIENT}"
        found, reward = run(sys.executable, "-c", STEP.format(imports), PYTHONPATH=path).split()
        assert found.startswith(f"{version}.")
        assert reward == "1.0"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=ROOT, stdout=subprocess.PIPE)
    if archive.returncode != 0:
        pytest.skip("This clone lacks the first release's commit.")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    (folder / "node_modules").symlink_to(ROOT / "node_modules")
    subprocess.run(["node", "scripts/build.mjs"], cwd=folder, check=True)
    return folder


def test_the_first_client_works_with_this_server(run, released, policy):
    old = {"PYTHONPATH": str(released / "python-bridge/src")}
    client = run(sys.executable, EPOCH, policy, RIGLINE_SERVER=str(ROOT / "bin/rigline.js"), **old)
    assert Path(client).is_relative_to(released)


def test_this_client_says_to_upgrade_the_first_server(run, released):
    old = {"PYTHONPATH": CLIENT, "RIGLINE_SERVER": str(released / "bin/rigline.js")}
    assert run(sys.executable, "-c", REFUSAL, **old).split() == ["version_mismatch", "True"]


def test_the_typescript_client_says_to_upgrade_the_first_server(released):
    command = ["node", released / "bin/rigline.js", "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().removeprefix("listening on ").strip()
            example = ["node", ROOT / "clients/typescript/examples/cartpole.mjs", address]
            ran = subprocess.run(example, capture_output=True, text=True)
        finally:
            server.terminate()
    assert ran.returncode != 0
    assert "upgrade the server" in ran.stderr
