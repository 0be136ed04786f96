import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import rigline

GATED = f"js:{Path(__file__).with_name('gated.mjs')}"
LANES = 6


def row_of(infos, row):
    return {
        key: row_of(column, row) if isinstance(column, dict) else np.asarray(column[row]).tolist()
        for key, column in infos.items()
        if key[0] != "_" and key != "rigline" and infos[f"_{key}"][row]
    }


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_each_lane_gets_what_sync_vector_env_gives(rig, mode, apart):
    random = np.random.default_rng(0)
    actions = random.integers(4, size=(40, LANES))
    # One lane each, since a wider one casts every lane's info to the first one's type.
    theirs = [
        gym.make_vec("FrozenLake-v1", 1, "sync", {"autoreset_mode": mode}) for _ in range(LANES)
    ]
    expected = []
    for lane, each in enumerate(theirs):
        each.reset(seed=3 + lane)
        expected.append([each.step([action]) for action in actions[:, lane]])
    assert any(terminated[0] for _, _, terminated, _, _ in expected[0])
    with rig.make_vec("gym:FrozenLake-v1", LANES, autoreset_mode=mode) as ours:
        ours.reset(seed=3)
        taken, free = np.zeros(LANES, int), np.arange(LANES)
        while (taken < len(actions)).any():
            for some in np.array_split(random.permutation(free), 2):
                if len(some):
                    ours.send(actions[taken[some], some], some, apart=apart)
            lanes, *arrays, infos = ours.recv(at_least=int(random.integers(1, LANES)))
            for row, lane in enumerate(lanes):
                *wanted, wanted_infos = expected[lane][taken[lane]]
                assert [each[row] for each in arrays] == [each[0] for each in wanted]
                assert [each.dtype for each in arrays] == [each.dtype for each in wanted]
                assert row_of(infos, row) == row_of(wanted_infos, 0)
            taken[lanes] += 1
            free = lanes[taken[lanes] < len(actions)]
        kept, _ = ours.reset(options={"reset_mask": np.arange(LANES) == 0})
        assert kept[1:].tolist() == [steps[-1][0][0] for steps in expected[1:]]


def test_no_lane_waits_for_a_slow_one(rig, tmp_path):
    gate = str(tmp_path / "gate")
    with rig.make_vec(GATED, 3) as envs:
        envs.reset()
        envs.send(["a", gate, "bc"], apart=True)
        lanes, observations, *_, infos = envs.recv(at_least=2)
        seen = zip(lanes, observations["text"], infos["length"], strict=True)
        assert sorted(seen) == [(0, "did a", 1), (2, "did bc", 2)]
        lanes, observations, rewards, *_ = envs.recv(timeout=0.02)
        assert (len(lanes), observations["text"], len(rewards)) == (0, (), 0)
        for call in (envs.reset, lambda: envs.step(["a"] * 3), lambda: envs.send(["a"], [1])):
            with pytest.raises(rigline.RiglineError, match="Lane 1 has a step from send"):
                call()
        Path(gate).touch()
        assert envs.state_view() == (None,) * 3
        assert envs.recv()[0].tolist() == [1]


def test_a_refused_action_loses_no_other_result(rig):
    with rig.make_vec("cartpole", 4) as envs:
        envs.reset(seed=0)
        envs.send([0, 1], [0, 1])
        envs.send([0, 7], [2, 3])
        with pytest.raises(rigline.RiglineError, match="7"):
            envs.recv(at_least=4)
        envs.send([0, 1], [2, 3])
        assert envs.recv(at_least=4)[0].tolist() == [0, 1, 2, 3]
        with pytest.raises(rigline.RiglineError, match="nothing to receive"):
            envs.recv()


@pytest.mark.parametrize("lanes", [[], [0, 0], [-1], [2], [0.0], [True], 1, "0"])
def test_bad_lanes_are_refused(rig, lanes):
    with rig.make_vec("cartpole", 2) as envs, pytest.raises(rigline.RiglineError, match="0 to 1"):
        envs.send([0], lanes)


def test_a_copy_has_nothing_under_way(rig):
    with rig.make_vec("cartpole", 2) as envs:
        envs.reset()
        envs.send([0, 1])
        with pickle.loads(pickle.dumps(envs)) as copy:
            copy.reset()
            copy.send([1], [1])
            assert copy.recv(at_least=2)[0].tolist() == [1]
        assert envs.recv()[0].tolist() == [0, 1]


class Counter(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(9), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        assert action == 0
        return 1, 0.0, False, False, {}


def test_a_masked_reset_shows_the_step_that_came_beside_a_fault(rig):
    with rig.make_vec(Counter, 2, on_fault="raise") as envs:
        envs.reset()
        envs.send([0, 1])
        with pytest.raises(rigline.RiglineError, match="faulted"):
            envs.recv()
        assert envs.reset(options={"reset_mask": np.array([False, True])})[0].tolist() == [1, 0]


def test_a_masked_reset_does_not_show_a_step_that_is_yet_to_be_received(rig):
    with rig.make_vec(Counter, 2) as envs:
        envs.reset()
        envs.send([0], [0])
        # This is answered after the step, whose result has then arrived.
        envs.state_view()
        only_second = {"reset_mask": np.array([False, True])}
        assert envs.reset(options=only_second)[0].tolist() == [0, 0]
        envs.recv()
        assert envs.reset(options=only_second)[0].tolist() == [1, 0]


@pytest.mark.parametrize("is_lost", [False, True])
def test_ctrl_c_leaves_no_lane_busy_for_good(rig, monkeypatch, is_lost):
    with rig.make_vec("cartpole", 2) as envs:
        envs.reset(seed=0)
        stream = envs._lanes.stream._stream
        receive = stream.receive

        def interrupted(timeout):
            if is_lost:
                receive(timeout)
            raise KeyboardInterrupt

        envs.send([0], [0])
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(stream, "receive", interrupted)
            envs.recv()
        envs.send([0], [1])
        if is_lost:
            with pytest.raises(rigline.RiglineError, match=r"results of lanes \[0\]"):
                envs.recv(at_least=2, timeout=60)
        assert envs.recv(at_least=2, timeout=60)[0].tolist() == [0, 1][is_lost:]
        envs.reset()
        envs.send([0, 1])
        assert envs.recv()[0].tolist() == [0, 1]
