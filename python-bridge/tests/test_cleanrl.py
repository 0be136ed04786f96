"""The view for scripts that were written against Gymnasium 0.29."""

import subprocess
import sys

import numpy as np
import pytest
from envs import Fragile
from support import CORRIDOR, hook, refused

from rigline.cleanrl import LegacyVectorEnv


def test_an_ending_has_its_own_observation_info_and_statistics(rig):
    wrappers = [hook("max_steps", steps=3)]
    envs = LegacyVectorEnv(rig, CORRIDOR, num_envs=2, env_kwargs={"length": 2}, wrappers=wrappers)
    assert envs.reset(seed=4)[1]["seed"].tolist() == [4, 5]
    assert "final_info" not in envs.step([1, 0])[4]

    observations, rewards, terminated, _, infos = envs.step([1, 0])
    assert observations.tolist() == [[0], [0]] and rewards.tolist() == [1, 0]
    assert infos["_final_info"].tolist() == infos["_final_observation"].tolist() == [True, False]
    assert terminated.tolist() == [True, False]
    assert infos["final_observation"][0] == [2] and infos["final_observation"][1] is None
    won, running = infos["final_info"]
    assert running is None and won["is_success"] is True and won["rigline"]["success"] is True
    assert (won["episode"]["r"].tolist(), won["episode"]["l"].tolist()) == ([1], [2])
    assert infos["rigline"]["_seed"].tolist() == [True, False] and "is_success" not in infos

    _, _, _, truncated, infos = envs.step([1, 1])
    assert truncated.tolist() == [False, True] and infos["final_observation"][1] == [1]
    assert infos["final_info"][1]["episode"]["l"] == 3
    assert envs.step([1, 0])[4]["final_info"][0]["episode"]["l"] == 2
    with refused("invalid_argument", "reset_mask"):
        envs.reset(options={"reset_mask": np.array([True, False])})
    envs.close()


@pytest.mark.filterwarnings("ignore::rigline.FaultWarning")
def test_a_fault_has_its_own_statistics_and_adds_nothing_to_the_next_episodes(rig):
    envs = LegacyVectorEnv(rig, "py:envs:Fragile", max_episode_steps=3)
    envs.reset()
    envs.step([Fragile.FINE])
    (broken,) = envs.step([Fragile.RAISE])[4]["final_info"]
    assert "gears jammed" in broken["rigline"]["fault"] and broken["episode"]["r"] == 1
    (whole,) = [envs.step([Fragile.FINE]) for _ in range(3)][-1][4]["final_info"]
    assert (whole["episode"]["r"], whole["episode"]["l"]) == (3, 3)
    envs.close()


WITHOUT_TRAINERS = """
import sys
sys.modules["torch"] = sys.modules["stable_baselines3"] = None
import rigline, rigline.cleanrl, rigline.gym
for extra in "sb3", "torch":
    try:
        __import__(f"rigline.{extra}")
    except ImportError as error:
        print(error)
"""


def test_only_the_adapters_need_pytorch_and_they_name_their_extra():
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_TRAINERS], text=True)
    assert 'pip install "rigline[sb3]"' in printed and 'pip install "rigline[torch]"' in printed


def test_members_and_masks_are_reached_as_on_a_sync_vector_env(rig):
    envs = LegacyVectorEnv(rig, "py:member_envs:MethodLock", num_envs=2)
    envs.reset(seed=0)
    envs.set_attr("length", [1, 5])
    assert envs.get_attr("length") == (1, 5)
    assert envs.step([0, 0])[2].tolist() == [True, False]
    assert [np.flatnonzero(mask).tolist() for mask in envs.call("action_masks")] == [[0, 2], [1, 3]]
    envs.close()
