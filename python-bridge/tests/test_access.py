"""A shared server as an operator starts it: mutual TLS, roles, the allow-list and limits."""

import asyncio
import pickle
import re
import stat
import subprocess
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import pytest
from support import ROOT, linear_model, public_server, refused

import rigline
import rigline.aio
from rigline._wire.messages import pb

CONFIG = """
token_file: tokens
tls: {cert: server.pem, key: server.key, client_ca: ca.pem}
limits: {message_mb: 1}
policies: {split: split/model.onnx}
log_level: error
"""
MODEL = linear_model([[0, 0], [0, 0], [-1, 1], [-1, 1]], [0, 0])


def split_model(folder, location="weights", whole=MODEL):
    """Saves a model whose weights are in another file, and gives its bytes."""
    folder.mkdir(exist_ok=True)
    (folder / "weights").unlink(missing_ok=True)
    path, model = folder / "model.onnx", onnx.load_from_string(whole)
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = location
    path.write_bytes(model.SerializeToString())
    return path.read_bytes()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("access")
    page = (ROOT / "docs/access.md").read_text(encoding="utf-8")
    [commands] = re.findall("```sh\n(new=.*?)```", page, re.DOTALL)
    subprocess.run(["sh", "-ec", commands], cwd=folder, check=True, capture_output=True)
    (folder / "tokens").write_text("viewer v\ntrainer t\nevaluator e\n")
    (folder / "serve.yaml").write_text(CONFIG)
    split_model(folder / "split")
    return folder


@pytest.fixture(scope="module")
def address(folder):
    with public_server("--config", folder / "serve.yaml") as address:
        yield address


@pytest.fixture(scope="module")
def tls(folder):
    return rigline.TLS(folder / "ca.pem", folder / "client.pem", folder / "client.key")


@pytest.fixture(scope="module")
def trainer(address, tls):
    with rigline.connect(address, "t", tls=tls) as client:
        yield client


def test_both_clients_and_a_pickled_one_pass_mutual_tls(address, tls, trainer):
    async def start():
        async with await rigline.aio.connect(address, "t", tls=tls) as rig:
            return (await (await rig.make("cartpole")).reset(seed=1))[0]

    pickled = pickle.dumps(trainer)
    assert b"PRIVATE KEY" not in pickled
    with pickle.loads(pickled) as copy:
        assert np.array_equal(copy.make("cartpole").reset(seed=1)[0], asyncio.run(start()))


def test_a_client_without_the_right_files_is_refused(address, folder, tls):
    for wrong in (False, True, rigline.TLS(tls.ca)):
        with refused("unavailable", "tls="):
            rigline.connect(address, "t", tls=wrong)
    with refused("invalid_argument", "PEM"):
        rigline.connect(address, "t", tls=rigline.TLS(tls.ca, tls.cert, folder / "server.key"))
    with refused("not_found", "PEM"):
        rigline.connect(address, "t", tls=rigline.TLS(folder / "missing.pem"))


def test_each_role_does_what_it_may(address, tls, trainer):
    trainer.curriculum("c", "cartpole").set([{"wrappers": []}])
    with refused("not_allowed", "evaluator"):
        trainer.make("cartpole").reset(seed=1_000_000)
    with rigline.connect(address, "e", tls=tls) as evaluator:
        evaluator.make("cartpole").reset(seed=1_000_000)
    with rigline.connect(address, "v", tls=tls) as viewer:
        assert viewer.curriculum("c").epoch == 1
        with refused("not_allowed", "trainer"):
            viewer.make("cartpole")


def test_a_model_reads_only_the_files_that_the_operator_put_beside_it(folder, trainer):
    scores = [trainer.evaluate("cartpole", p, seeds=[0]).mean_steps for p in (MODEL, "split")]
    assert scores[0] == scores[1]
    uploaded = split_model(folder / "upload", str(folder / "upload/weights"))
    with refused("invalid_policy", "another file.*external_data=False"):
        trainer.evaluate("cartpole", uploaded)

    request = pb.UploadPolicyRequest(
        onnx=split_model(folder / "upload"), folder=str(folder / "upload")
    )
    with refused("invalid_policy", "does not read"):
        trainer._transport.call(request, pb.UploadPolicyResponse)

    inner = onnx.load_from_string(uploaded)
    outer = onnx.load_from_string(MODEL)
    outer.graph.node.append(onnx.helper.make_node("If", ["x"], [], then_branch=inner.graph))
    with refused("invalid_policy", "another file"):
        trainer.evaluate("cartpole", outer.SerializeToString())

    (folder / "whole.onnx").write_bytes(MODEL)
    request = pb.ActRequest(model=str(folder / "whole.onnx"), rows=1)
    request.names.append("")
    request.observations.add(dtype="DTYPE_FLOAT32", shape=[4], data=bytes(16))
    with refused("not_found", "holds no model"):
        trainer._transport.call(request, pb.ActResponse)


def test_a_private_server_reads_no_weights_outside_its_folder(rig, tmp_path):
    with refused("invalid_policy", "not a file within"):
        rig.evaluate("cartpole", split_model(tmp_path, str(tmp_path / "weights")))


def test_a_private_server_plays_the_weights_that_are_now_beside_a_model(rig, tmp_path):
    files, actions = set(), []
    for folder, bias in [("a", [1, 0]), ("a", [0, 1]), ("b", [1, 0])]:
        files.add(split_model(tmp_path / folder, whole=linear_model([[0, 0]], bias)))
        model = rig.policy(tmp_path / folder / "model.onnx")
        actions.append(model.act(np.zeros((1, 1), np.float32), deterministic=True).item())
    assert (len(files), actions) == (1, [0, 1, 0])


def test_a_private_servers_socket_is_closed_to_other_users(rig):
    socket = Path(rig.address.removeprefix("unix:"))
    assert [stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (socket, socket.parent)] == [0, 0]


def test_a_batch_of_64_mb_passes_by_default_and_one_over_the_limit_names_it(rig, trainer):
    class Wide(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(0, 255, (2**18,), np.float32)
        action_space = gymnasium.spaces.Discrete(256)

        def reset(self, *, seed=None, options=None):
            return np.zeros(2**18, np.float32), {}

        def step(self, action):
            return np.full(2**18, action, np.float32), 0.0, False, False, {}

    with rig.make_vec(Wide, 64) as envs:
        envs.reset()
        observations = envs.step(np.arange(64))[0]
    assert observations.nbytes == 64 * 2**20
    assert (observations == np.arange(64)[:, None]).all()

    with refused("invalid_argument", r"limits\.message_mb"):
        rig.make_vec(Wide, 1025)
    with refused("invalid_argument", r"limits\.message_mb"):
        trainer.make_vec("cartpole", 65_536).reset()
    with refused("invalid_argument", r"limits\.message_mb"):
        trainer.make("cartpole").reset(options={"padding": "x" * 2**21})
