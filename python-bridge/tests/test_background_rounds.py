"""end_epoch(wait=False), and rounds that are cut short."""

import subprocess
import sys
import threading
from concurrent import futures

import numpy as np
import pytest
from support import eventually, linear_model, refused

import rigline

SMALL = {"tasks_per_round": 1, "held_out_episodes": 0, "max_episode_steps": 8}
SHORT = [{"wrappers": [{"contract": {"use": "max_steps", "steps": 3}}]}]


class Held:
    """A policy that keeps its round open until it is let go."""

    def __init__(self):
        self.entered, self.released = threading.Event(), threading.Event()

    def __call__(self, observations):
        self.entered.set()
        assert self.released.wait(60)
        return np.zeros(len(observations), int)


@pytest.fixture
def curriculum(rig, name):
    return rig.curriculum(name, "cartpole", **SMALL)


@pytest.fixture
def held():
    policy = Held()
    yield policy
    policy.released.set()


def start(curriculum, policy):
    return curriculum.end_epoch(policy, max_steps=300, wait=False)


def test_training_goes_on_and_then_meets_the_new_epoch(curriculum, held):
    with curriculum.make() as env:
        running = start(curriculum, held)
        assert held.entered.wait(60)
        assert env.reset(seed=0)[1]["rigline"]["epoch"] == 0
        env.step(0)
        assert running.running() and running.progress.phase == "observe"
        with pytest.raises(futures.TimeoutError):
            running.result(0.01)
        held.released.set()
        assert running.result(60).epoch == 1
        assert not running.cancel()
        assert env.reset()[1]["rigline"]["epoch"] == 1


def test_rounds_queue_in_order_with_the_file_as_it_was(curriculum, held, tmp_path):
    path = tmp_path / "policy.onnx"
    path.write_bytes(linear_model(np.zeros((4, 2)), [0, 0]))
    rounds = [start(curriculum, policy) for policy in (held, path, "random", "random")]
    path.unlink()
    assert rounds[2].progress.phase == "waiting"
    assert rounds[2].cancel() and not rounds[0].done()
    held.released.set()
    assert not futures.wait(rounds, 60).not_done
    assert [rounds[index].result().epoch for index in (0, 1, 3)] == [1, 2, 3]


def test_a_cancelled_round_leaves_the_old_epoch(curriculum, held):
    running = start(curriculum, held)
    assert held.entered.wait(60)
    canceller = futures.ThreadPoolExecutor(1).submit(running.cancel)
    assert eventually(lambda: running._call.is_cancelling)
    held.released.set()
    assert canceller.result(60)
    with pytest.raises(futures.CancelledError):
        running.result()
    assert curriculum.end_epoch("random", max_steps=300).epoch == 1


def test_cancel_tells_the_truth_whenever_it_comes(curriculum):
    for wait in (0, 0.001, 0.003, 0.01, 0.03):
        before = curriculum.epoch
        running = start(curriculum, "random")
        futures.wait([running], wait)
        was_cancelled = running.cancel()
        assert curriculum.epoch == before + (not was_cancelled)


@pytest.mark.parametrize("change", [lambda c: c.set(SHORT), lambda c: c.rollback(0)])
def test_an_epoch_set_meanwhile_stays(curriculum, held, change):
    rounds = [start(curriculum, held), start(curriculum, "random")]
    assert held.entered.wait(60)
    change(curriculum)
    held.released.set()
    for overtaken in rounds:
        with refused("conflict", "Epoch 1"):
            overtaken.result(60)
    assert curriculum.epoch == 1 and curriculum.report() is None
    assert start(curriculum, "random").result(60).epoch == 2


def test_an_error_is_raised_by_result_or_else_warned_of(curriculum, recwarn):
    def broken(_):
        raise ZeroDivisionError("in the policy")

    with pytest.raises(ZeroDivisionError):
        start(curriculum, broken).result(60)
    start(curriculum, lambda _: [7])
    assert eventually(lambda: len(recwarn) > 0)
    [warning] = recwarn
    assert "nobody asked" in str(warning.message) and "actions" in str(warning.message)
    assert curriculum.epoch == 0


def test_a_killed_client_leaves_the_old_epoch(rig, curriculum):
    script = f"""
import os, rigline
curriculum = rigline.connect({rig.address!r}).curriculum({curriculum.name!r})
curriculum.end_epoch(lambda _: os._exit(9), wait=False).result()
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 9
    assert curriculum.end_epoch("random", max_steps=300).epoch == 1


def test_closing_the_client_leaves_the_old_epoch(rig, curriculum, held):
    with rigline.connect(rig.address) as other:
        running = start(other.curriculum(curriculum.name), held)
        assert held.entered.wait(60)
    held.released.set()
    assert running.exception(60).code == "unavailable"
    assert curriculum.end_epoch("random", max_steps=300).epoch == 1
