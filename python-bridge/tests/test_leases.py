"""Steps that a trainer takes with the workers give what the server would have given."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from lease_support import facts, get_a_lease, leased_steps, play_both, without_leases
from support import assert_same, eventually, hook, is_running, refused, stage, without_facts

import rigline
from rigline._stepping.direct_steps import DirectSteps
from rigline._stepping.lane_stream import LaneStream

DICE, COUNTER = "py:lease_envs:Dice", "py:lease_envs:Counter"
MODES = ["NextStep", "SameStep", "Disabled"]
LANES = 5


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leases")
    (folder / "config.yaml").write_text("workers: 2")
    with rigline.serve(data=folder / "data", config=folder / "config.yaml") as client:
        yield client


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "kwargs",
    [
        {"observations": "image", "actions": "box"},
        {"observations": "mixed", "actions": "mixed"},
        {"observations": "discrete", "masks": True},
    ],
)
def test_every_form_of_result(rig, mode, kwargs):
    options = {"env_kwargs": kwargs, "autoreset_mode": mode}
    play_both(rig.make_vec(DICE, LANES, **options), rig.make_vec(DICE, LANES, **options))


def test_a_mask_that_some_lanes_lack(rig):
    play_both(*(rig.make_vec("py:lease_envs:Masked", LANES) for _ in range(2)))


@pytest.mark.parametrize("mode", MODES[:2])
@pytest.mark.parametrize("trouble", ["step", "reset", "reward"])
def test_faults(rig, name, mode, trouble):
    # A curriculum seeds every episode, and so the copy that replaces one that has faulted.
    kwargs = {"trouble": trouble, "masks": True}
    curriculum = rig.curriculum(name, env=DICE, env_kwargs=kwargs, seed=0)
    results = play_both(*(curriculum.make_vec(LANES, autoreset_mode=mode) for _ in range(2)))
    assert facts(results, "fault")


@pytest.mark.parametrize(
    ("env", "success", "key", "values"),
    [
        (DICE, "terminated", None, ()),
        (DICE, "truncated", None, ()),
        (DICE, "positive_reward", None, ()),
        (DICE, {"return_at_least": 0.5}, None, ()),
        ("py:lease_envs:Shaped", "positive_reward", None, ()),
        ("py:lease_envs:Shaped", {"return_at_least": 0.5}, None, ()),
        (DICE, None, "success", [False] * 20 + [True, None]),
        (DICE, None, "is_success", [0.0, 1.0, float("nan")]),
        (DICE, None, "is_success", [[0], [1]]),
        (DICE, None, "won", [False, True, "yes"]),
        (DICE, {"info": "a.b", "at": "any", "at_least": 2}, "a.b", [1] * 20 + [2]),
        (DICE, {"info": "success", "at": "last"}, "success", [False, True]),
    ],
)
def test_verdicts(rig, env, success, key, values):
    options = {"success": success, "env_kwargs": {"key": key, "values": values} if key else None}
    results = play_both(rig.make_vec(env, LANES, **options), rig.make_vec(env, LANES, **options))
    assert set(facts(results, "success")) == {False, True}


@pytest.mark.parametrize("env", ["gym:CartPole-v1", "gym:MiniGrid-LavaGapS5-v0"])
def test_a_family_s_own_verdicts(rig, env):
    assert facts(play_both(rig.make_vec(env, LANES), rig.make_vec(env, LANES)), "success")


@pytest.mark.parametrize(
    "options",
    [
        {"max_episode_steps": 30},
        {"wrappers": [hook("max_steps", steps=30)]},
        {"wrappers": [stage(0, 0), hook("max_steps", steps=30)], "max_episode_steps": 40},
    ],
)
def test_limits_end_episodes_on_time(rig, options):
    leased, served = (rig.make_vec("gym:MountainCar-v0", LANES, **options) for _ in range(2))
    results = play_both(leased, served, steps=70)
    assert [step for step, result in enumerate(results) if result[3].any()] == [29, 60]


def test_a_hook_that_acts_gets_every_step(rig):
    with rig.make_vec(COUNTER, 2, wrappers=[hook("step_penalty", penalty=0.25)]) as envs:
        envs.reset(seed=0)
        assert {envs.step([0, 0])[1][0] for _ in range(20)} == {0.75}


def test_one_environment_is_as_gymnasium_s(rig):
    with rig.make("gym:FrozenLake8x8-v1") as served:
        local, random = gymnasium.make("FrozenLake8x8-v1"), np.random.default_rng(0)
        assert_same(without_facts(served.reset(seed=0)), local.reset(seed=0))
        for action in random.integers(4, size=400).tolist():
            expected = local.step(action)
            observation, reward, *rest = without_facts(served.step(action))
            assert_same(
                (observation, reward, *rest), (expected[0], float(expected[1]), *expected[2:])
            )
            if expected[2] or expected[3]:
                assert_same(without_facts(served.reset()), local.reset())
        assert leased_steps(served) > 0


@pytest.mark.parametrize("mode", MODES[:2])
def test_a_curriculum_learns_the_same_and_a_new_epoch_comes_at_the_next_reset(rig, name, mode):
    options = {"success": "positive_reward", "seed": 0, "parameters": {"x": rigline.Range(1, 4)}}
    curricula = [rig.curriculum(f"{name}-{i}", env=DICE, **options) for i in range(2)]
    lessons = [{"parameters": {"x": 2}, "weight": 9}, {"wrappers": [hook("max_steps", steps=9)]}]

    def between(step):
        if step == 150:
            assert [each.set(lessons) for each in curricula] == [1, 1]

    leased, served = (each.make_vec(LANES, autoreset_mode=mode) for each in curricula)
    results = play_both(leased, served, 300, between)
    assert set(facts(results[:151], "epoch")) == {0}
    assert set(facts(results[151:], "epoch")) == {1}
    reports = [each.end_epoch(max_steps=300) for each in curricula]
    assert reports[0].mix.training_episodes == len(facts(results, "success"))
    assert reports[0].mix == reports[1].mix
    assert curricula[0].lessons == curricula[1].lessons


def test_a_round_sees_every_step_of_lanes_that_are_still_open(rig, name):
    reports = []
    for leases in (True, False):
        curriculum = rig.curriculum(f"{name}-{leases}", env="gym:FrozenLake8x8-v1", seed=0)
        with curriculum.make_vec(16) as envs:
            (envs if leases else without_leases(envs)).reset(seed=0)
            for actions in np.random.default_rng(0).integers(4, size=(400, 16)):
                envs.step(actions)
            assert (leased_steps(envs) > 0) == leases
            report = curriculum.end_epoch()
            reports.append((report.mix, report.cost, curriculum.lessons))
    assert reports[0] == reports[1]


def test_watchers_hear_of_episodes_while_the_trainer_is_idle(rig):
    with rig.watch() as events, rig.make_vec(COUNTER, 2, env_kwargs={"length": 300}) as envs:
        envs.reset()
        while not envs.step([0, 0])[2].any():
            pass
        assert [each["steps"] for each in next(events).data["episodes"]] == [300, 300]


def test_an_invalid_action_steps_no_lane(rig):
    with rig.make_vec(COUNTER, 2) as envs:
        envs.reset()
        for actions in ([0, 4], [0, -1], [0, 0.5], [0], "ab"):
            count = get_a_lease(envs, [0, 0])[0][0, 0]
            with refused("invalid_action"):
                envs.step(actions)
            assert envs.step([0, 0])[0][:, 0].tolist() == [count + 1] * 2


def test_results_are_the_trainer_s_own(rig):
    with rig.make_vec(COUNTER, 2) as envs:
        envs.reset()
        result = get_a_lease(envs, [0, 0])
        kept = [array.copy() for array in result[:4]]
        for _ in range(4):
            envs.step([0, 0])
        assert_same(list(result[:4]), kept)


@pytest.mark.parametrize(("action", "cause"), [(1, "SIGKILL"), (2, "step_timeout")])
def test_a_crash_or_a_hang_costs_only_its_worker_s_lanes(rig, action, cause):
    with rig.make_vec(COUNTER, 4, step_timeout=2) as envs:
        envs.reset()
        before = get_a_lease(envs, [0] * 4)[0]
        with pytest.warns(rigline.FaultWarning, match=cause):
            observations, rewards, _, truncated, _ = envs.step([action, 0, 0, 0])
        assert truncated.tolist() == [True, False, True, False]
        assert rewards.tolist() == [0, 1, 0, 1]
        assert (observations - before).tolist() == [[0, 0], [1, 0], [0, 0], [1, 0]]
        after = get_a_lease(envs, [0] * 4)[0]
        assert after[1, 0] - after[0, 0] == observations[1, 0] + 1


def test_a_dead_worker_s_child_does_not_keep_the_trainer_waiting(rig, tmp_path):
    gate = tmp_path / "gate"
    with rig.make_vec(COUNTER, 2, env_kwargs={"gate": str(gate), "leaves_child": True}) as envs:
        envs.reset()
        get_a_lease(envs, [0, 0])
        try:
            with pytest.warns(rigline.FaultWarning, match="SIGKILL"):
                envs.step([1, 0])
        finally:
            gate.touch()


def test_another_thread_can_close_the_lanes_during_a_step(rig):
    envs = rig.make_vec(COUNTER, 2)
    envs.reset()
    get_a_lease(envs, [0, 0])
    threading.Timer(0.2, envs.close).start()
    with refused("cancelled"):
        envs.step([2, 0])


def test_leases_that_go_unused_grow_rare(rig, monkeypatch):
    accept, granted = DirectSteps.accept, []
    monkeypatch.setattr(DirectSteps, "accept", lambda *given: granted.append(accept(*given)))
    with rig.make_vec(COUNTER, 2) as envs:
        envs.reset()
        for _ in range(100):
            envs.step([0.0, 0.0])
    assert 0 < len(granted) < 10


def test_an_interruption_just_after_a_request_has_gone_leaves_no_lease(rig, monkeypatch):
    def send_and_interrupt(*given):
        send(*given)
        raise KeyboardInterrupt

    send = LaneStream.send
    with rig.make_vec(COUNTER, 2) as envs:
        envs.reset()
        count = get_a_lease(envs, [0, 0])[0][0, 0]
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(LaneStream, "send", send_and_interrupt)
            envs.call_lanes([0], "steps")
        assert not envs._lanes._direct.has_lease
        assert envs.step([0, 0])[0][:, 0].tolist() == [count + 1] * 2


def test_a_worker_that_dies_just_after_a_step_loses_nothing_of_it(rig, monkeypatch):
    exchange = DirectSteps._exchange

    def lose_the_answer(self):
        return 2 if exchange(self) < 2 else pytest.skip("The lease was idle for too long.")

    with rig.make_vec(COUNTER, 2) as envs:
        envs.reset()
        count = get_a_lease(envs, [0, 0])[0][0, 0]
        with monkeypatch.context() as patch:
            patch.setattr(DirectSteps, "_exchange", lose_the_answer)
            assert envs.step([0, 0])[0][:, 0].tolist() == [count + 1] * 2
        assert envs.step([0, 0])[0][:, 0].tolist() == [count + 2] * 2


@pytest.mark.parametrize("other", [0, 1])
def test_an_interrupted_step_is_played_once(rig, tmp_path, other):
    gate = tmp_path / "gate"
    with rig.make_vec(COUNTER, 2, env_kwargs={"gate": str(gate)}) as envs:
        envs.reset()
        count = get_a_lease(envs, [0, 0])[0][0, 0]
        main = threading.main_thread().ident
        threading.Timer(0.3, signal.pthread_kill, (main, signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            envs.step([3, other])
        gate.touch()
        assert envs.reset(options={"reset_mask": np.array([False, True])})[0][0, 0] == count + 1
        assert envs.step([0, 0])[0][:, 0].tolist() == [count + 2, 1]


KILLED = """
import os, sys, time, rigline
rig = rigline.serve()
envs = rig.make_vec("py:lease_envs:Counter", 2)
envs.reset()
while not envs._lanes._direct._finished:
    observations = envs.step([0, 0])[0]
print(rig.address, *observations[:, 1].astype(int), flush=True)
while True:
    envs.step([0, 0])
"""


def test_killing_the_trainer_leaves_no_worker_and_no_memory_behind():
    def named_memory():
        return {path.name for path in Path("/dev/shm").glob("*rigline*")}

    command = [sys.executable, "-c", KILLED]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parent) as trainer:
        try:
            address, *workers = trainer.stdout.readline().decode().split()
            folder = Path(address.removeprefix("unix:")).parent
            assert not any(path.is_file() for path in folder.iterdir())
            with suppress(FileNotFoundError):
                lines = Path(f"/proc/{workers[0]}/maps").read_text().splitlines()
                shared = [line for line in lines if line.split()[1] == "rw-s"]
                assert shared and all(line.endswith("(deleted)") for line in shared)
        finally:
            os.kill(trainer.pid, signal.SIGKILL)
    assert eventually(lambda: not any(is_running(pid) for pid in workers))
    assert not named_memory()
