"""Followers as an operator runs them, with an ONNX policy and a Python environment."""

import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from onnx.helper import make_node

import rigline
from rigline._launch.private_server import ServerProcess

sys.path.append(str(Path(__file__).parents[3] / "python-bridge" / "tests"))
from support import linear_model, onnx_model

ENV = "py:test_follower_processes:Poles"
MODEL = linear_model([[0, 0], [0, 0], [-2, 2], [-0.3, 0.3]], [0, 0])


class Poles(gymnasium.Wrapper):
    """On a server that is marked as doomed, its first step kills that server."""

    def __init__(self):
        super().__init__(gymnasium.make("CartPole-v1", max_episode_steps=60))

    def step(self, action):
        if os.environ.get("DOOMED"):
            os.kill(os.getppid(), signal.SIGKILL)
            os._exit(1)
        return super().step(action)


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    token = tmp_path_factory.mktemp("secret") / "token"
    token.write_text("sesame\n")
    with ExitStack() as stack:

        def start(*flags):
            common = ["--with-parent", "--listen", "127.0.0.1:0", "--workers", "1", "--env", ENV]
            server = ServerProcess([*common, "--token-file", str(token), *flags])
            stack.callback(server.stop)
            return stack.enter_context(rigline.connect(server.address, "sesame")), server

        yield start


def end_epoch(rig, name, policy=MODEL, **options):
    curriculum = rig.curriculum(name, env=ENV, success="truncated", tasks_per_round=6)
    return curriculum.end_epoch(policy, max_steps=30_000, **options)


def test_onnx_rounds_are_the_same_alone_shared_and_with_a_follower_killed(start, monkeypatch):
    lead, _ = start()
    sampled, noisy = end_epoch(lead, "alone"), end_epoch(lead, "alone 2", deterministic=True)
    assert sampled.accepted

    follower, _ = start("--follow", lead.address)
    assert end_epoch(follower, "shared") == sampled
    assert lead.followers()[0].rollouts > 0
    assert end_epoch(lead, "shared 2", deterministic=True) == noisy

    monkeypatch.setenv("DOOMED", "1")
    _, doomed = start("--follow", lead.address)
    assert len(lead.followers()) == 2
    assert end_epoch(lead, "bereft") == sampled
    assert doomed._process.wait(60) == -signal.SIGKILL
    assert len(lead.followers()) == 1


def test_a_recurrent_model_plays_the_same_round_alone_and_shared(start):
    nodes = [
        make_node("Gemm", ["obs", "weights", "h_in"], ["logits"], beta=0.5),
        make_node("Identity", ["logits"], ["h_out"]),
    ]
    inputs, outputs = {"obs": ["N", 4], "h_in": ["N", 2]}, {"logits": ["N", 2], "h_out": ["N", 2]}
    weights = np.float32([[0, 0], [0, 0], [-2, 2], [-0.3, 0.3]])
    model = onnx_model(nodes, inputs, outputs, weights=weights)
    lead, _ = start()
    alone = end_epoch(lead, "alone", model)
    start("--follow", lead.address)
    assert end_epoch(lead, "shared", model) == alone
    assert lead.followers()[0].rollouts > 0


def test_a_python_policy_a_background_round_and_demonstrations_pass_through_a_follower(start):
    lead, _ = start()
    follower, _ = start("--follow", lead.address)

    def lean(observations):
        return (observations[:, 2] > 0).astype(int)

    assert end_epoch(follower, "there", lean, wait=False).result() == end_epoch(lead, "here", lean)
    there, here = (follower.curriculum(name).demonstrations() for name in ("there", "here"))
    assert [each.seed for each in there] == [each.seed for each in here] != []
