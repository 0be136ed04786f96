"""Served environments through `gymnasium.make` and `gymnasium.make_vec`."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from support import hook, refused

import rigline
from rigline.gym import register


@pytest.fixture
def env_id():
    yield "Served-v0"
    gym.registry.pop("Served-v0", None)


def test_a_registered_environment_keeps_its_options_alone_and_in_a_vector(rig, env_id):
    wrappers = [hook("max_steps", steps=1)]
    register(env_id, rig, "cartpole", wrappers=wrappers, autoreset_mode="SameStep")
    with gym.make(env_id) as env:
        env.reset(seed=0)
        assert env.step(0)[3]
    with gym.make_vec(env_id, num_envs=3) as envs:
        assert isinstance(envs, rigline.VectorEnv)
        envs.reset(seed=0)
        assert envs.step(np.zeros(3, int))[4]["_final_obs"].all()
    with gym.make_vec(env_id, num_envs=2, autoreset_mode="Disabled") as envs:
        assert envs.metadata["autoreset_mode"] is AutoresetMode.DISABLED


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_a_curriculum_needs_no_registration_of_its_own(rig, name, mode):
    curriculum = rig.curriculum(name, env="cartpole")
    envs = gym.make_vec("rigline.gym:Rigline-v0", 2, mode, source=curriculum)
    curriculum.set([{"seeds": [7]}])
    facts = envs.reset(seed=0)[1]["rigline"]
    envs.close()
    assert (facts["epoch"].tolist(), facts["seed"].tolist()) == ([1, 1], [7, 7])


def test_what_cannot_be_made_is_refused_at_registration(rig, name, env_id):
    with refused("invalid_argument", "needs an environment"):
        register(env_id, rig)
    with refused("invalid_argument", "has its own environment"):
        register(env_id, rig.curriculum(name, env="cartpole"), "game24")
    with refused("invalid_argument", "Expected a curriculum"):
        register(env_id, "cartpole")
    with refused("invalid_argument", "Malformed"):
        register("not an id", rig, "cartpole")
    assert env_id not in gym.registry
