"""The client in other processes: pickled, spawned and forked."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import threading

import pytest
from support import CORRIDOR, assert_same, refused, stage

import rigline
from rigline._connection import forks
from rigline._connection.transport import Transport

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def first_steps(rig, curriculum, env):
    with rig.make(CORRIDOR) as plain, curriculum.make() as drawn:
        for each in (plain, drawn, env):
            each.reset(seed=0)
        return [each.step(1)[0].item() for each in (plain, drawn, env)]


def in_fork(*attempts):
    """What each attempt returns in a forked child, or the message of its RiglineError."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)

    def outcome(attempt):
        try:
            return attempt()
        except rigline.RiglineError as error:
            return error.message

    child = context.Process(target=lambda: writer.send([*map(outcome, attempts)]))
    child.start()
    try:
        assert reader.poll(60), "the child hangs"
        return reader.recv()
    finally:
        child.kill()
        child.join()


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_client_a_curriculum_and_an_environment_work_in_a_new_process(rig, name, method):
    curriculum = rig.curriculum(name, CORRIDOR)
    curriculum.set([{"wrappers": [stage(1)]}])
    env = rig.make(CORRIDOR, wrappers=[stage(1, 1)])
    with env, multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(first_steps, (rig, curriculum, env)).get(60) == [1, 2, 3]


def test_a_copy_of_an_environment_has_lanes_of_its_own(rig):
    with rig.make_vec("cartpole", 2) as envs:
        start = envs.reset(seed=3)
        with pickle.loads(pickle.dumps(envs)) as copy:
            with refused("needs_reset"):
                copy.step([0, 0])
            assert_same(copy.reset(seed=3), start)
            stepped = copy.step([0, 1])
        assert_same(envs.step([0, 1]), stepped)


def test_a_copy_connects_at_its_first_use_and_names_a_server_that_is_gone(tmp_path):
    address = f"unix:{tmp_path}/s"
    copy = pickle.loads(pickle.dumps(rigline.connect(address, lazy=True)))
    with refused("unavailable", f"{address}.*No such file"):
        copy.environments()


def test_what_a_fork_inherits_fails_at_once_and_leaves_the_parent_running(rig):
    with rig.make(CORRIDOR) as env, rig.watch() as events:
        env.reset()
        outcomes = in_fork(rig.environments, lambda: env.step(1), lambda: next(events))
        assert outcomes == [forks.fork_error().message] * 3
        assert env.step(1)[0].item() == 1


def test_a_client_that_has_made_no_call_works_on_both_sides_of_a_fork(rig):
    script = f"""
import os, rigline
rig = rigline.connect({rig.address!r}, lazy=True)
if os.fork():
    assert os.wait()[1] == 0
with rig.make("cartpole") as env:
    env.reset()
    print(env.step(0)[1])
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60)
    assert printed.split() == ["1.0", "1.0"]


def test_a_new_connection_after_a_fork_works_or_says_why_not(rig):
    rig.environments()
    [outcome] = in_fork(lambda: rigline.connect(rig.address).make(CORRIDOR).reset()[0].item())
    assert outcome in (0, forks.fork_error().message)


def test_a_connection_that_hangs_after_a_fork_is_given_up(rig, monkeypatch):
    rig.environments()
    assert forks._SECONDS_AFTER_FORK < 5
    monkeypatch.setattr(forks, "_SECONDS_AFTER_FORK", 0.05)
    monkeypatch.setattr(Transport, "_connect", lambda *_: threading.Event().wait())
    assert in_fork(lambda: rigline.connect(rig.address)) == [forks.fork_error().message]


def test_a_server_too_old_for_a_flag_says_to_upgrade_it(tmp_path, monkeypatch):
    (tmp_path / "old.js").write_text(
        "console.error(`error: unknown option '--openenv'`); process.exit(1)"
    )
    monkeypatch.setenv("RIGLINE_SERVER", os.fspath(tmp_path / "old.js"))
    with refused("version_mismatch", "--openenv.*Upgrade the server"):
        rigline.serve(openenv=True)
