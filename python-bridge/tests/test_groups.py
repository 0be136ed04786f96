"""One group key fixes the task, the seed and the wrapper set."""

import json
import subprocess
import sys

import numpy as np
import pytest
from support import refused


def limit(steps):
    return [{"contract": {"use": "max_steps", "steps": steps}}]


def start(env, key, **more):
    observation, info = env.reset(options={"group": key}, **more)
    return {**info["rigline"], "text": observation["text"]}


def test_a_key_holds_across_processes_and_epoch_swaps(rig, name):
    curriculum = rig.curriculum(name, "household")
    curriculum.set([{"wrappers": limit(steps)} for steps in range(10, 30)])
    with curriculum.make() as env:
        first = start(env, "a", seed=1)
        for steps in range(3, 9):
            curriculum.set([{"wrappers": limit(steps)}])
        assert start(env, "a", seed=2) == first
        assert (first["epoch"], start(env, "b")["epoch"]) == (1, 7)
    script = (
        "import json, sys, rigline\n"
        "address, name = sys.argv[1:]\n"
        "env = rigline.connect(address).curriculum(name).make()\n"
        "observation, info = env.reset(options={'group': 'a'})\n"
        "print(json.dumps({**info['rigline'], 'text': observation['text']}))"
    )
    other = subprocess.check_output([sys.executable, "-c", script, rig.address, name])
    assert json.loads(other) == first


def test_each_lane_has_its_own_key_or_none(rig, name):
    curriculum = rig.curriculum(name, "cartpole")
    with curriculum.make_vec(6) as envs:
        seeds = envs.reset(seed=0, options={"group": ["a", "a", 7, "7", None, None]})[1]
        seeds = seeds["rigline"]["seed"].tolist()
        assert (seeds[0], seeds[2]) == (seeds[1], seeds[3])
        assert len(set(seeds)) == 4
        assert envs.reset(seed=0)[1]["rigline"]["seed"].tolist()[4:] == seeds[4:]

        curriculum.set([{"wrappers": limit(5)}])
        options = {"group": np.array(list("xxxxab")), "reset_mask": np.arange(6) >= 4}
        facts = envs.reset(options=options)[1]["rigline"]
        assert facts["seed"][4] == seeds[0]
        assert facts["epoch"][4:].tolist() == [0, 1]


@pytest.mark.parametrize("env", ["cartpole", "gym:CartPole-v1"])
def test_keys_need_no_curriculum(rig, env):
    with rig.make_vec(env, 3) as envs, rig.make(env) as one:
        observations, infos = envs.reset(seed=5, options={"group": ["a", "b", "a"]})
        assert observations[0].tolist() == observations[2].tolist() != observations[1].tolist()
        assert one.reset(options={"group": "b"})[0].tolist() == observations[1].tolist()
        replayed = one.reset(seed=int(infos["rigline"]["seed"][0]))[0]
        assert replayed.tolist() == observations[0].tolist()


def test_a_named_task_keeps_its_place_beside_a_key(rig):
    with rig.make_vec("game24", 2) as envs:
        facts = envs.reset(options={"group": "a", "task": "3-3-8-8"})[1]["rigline"]
    assert facts["task"].tolist() == ["3-3-8-8"] * 2
    assert facts["seed"][0] == facts["seed"][1]


@pytest.mark.parametrize("key", ["", 1.5, True, b"a", {"a": 1}, ["a"], [["a"], "b"], "\ud800"])
def test_a_bad_key_is_refused(rig, key):
    with rig.make_vec("cartpole", 2) as envs, refused("invalid_argument", "group"):
        envs.reset(options={"group": key})
