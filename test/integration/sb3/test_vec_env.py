"""The `VecEnv`, against Stable-Baselines3's own."""

from copy import deepcopy
from functools import partial

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Text, Tuple
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv
from toys import Sampler, Walk

import rigline
from rigline.sb3 import VecEnv

VECTOR = Box(-1, 1, (2,))


def comparable(infos):
    kept = [{k: v for k, v in info.items() if k != "rigline"} for info in deepcopy(infos)]
    for info in kept:
        info.get("episode", {}).pop("t", None)
        if "episode" in info:
            info["episode"]["r"] = round(info["episode"]["r"], 6)
        info["type"] = type(info.get("mixed"))
    return kept


@pytest.mark.parametrize("space", [VECTOR, Dict(place=VECTOR, mode=Discrete(3))], ids=str)
def test_it_steps_as_a_dummy_vec_env_of_monitors_does(rig, space):
    make = partial(Sampler, space, Discrete(2))
    ours = VecEnv(rig, make, num_envs=3)
    theirs = DummyVecEnv([lambda: Monitor(make())] * 3)
    assert ours.observation_space == theirs.observation_space
    ours.seed(5), theirs.seed(5)
    np.testing.assert_equal(ours.reset(), theirs.reset())
    endings = set()
    for actions in np.random.default_rng(0).integers(2, size=(100, 3)):
        np.testing.assert_equal(comparable(ours.reset_infos), comparable(theirs.reset_infos))
        (*got, infos), (*expected, expected_infos) = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal(got, expected)
        np.testing.assert_equal(comparable(infos), comparable(expected_infos))
        endings |= {info["TimeLimit.truncated"] for info in infos if "episode" in info}
    assert endings == {True, False}


def test_seeds_and_each_lanes_options_apply_to_one_reset(rig):
    envs = VecEnv(rig, partial(Sampler, VECTOR, Discrete(2)), num_envs=2)
    envs.seed(7)
    envs.set_options([{}, {"level": 2}])
    assert envs.reset().shape == (2, 2)
    assert [(i["seed"], i["options"]) for i in envs.reset_infos] == [(7, None), (8, {"level": 2})]
    envs.reset()
    assert [(i["seed"], i["options"]) for i in envs.reset_infos] == [(None, None)] * 2


@pytest.mark.parametrize(
    ("space", "shown", "lowest", "highest"),
    [
        (Discrete(3, start=-1), Discrete(3), -1, 1),
        (MultiDiscrete([2, 3], start=[5, -2]), MultiDiscrete([2, 3]), [5, -2], [6, 0]),
    ],
)
def test_choices_count_from_zero_and_one_out_of_range_is_refused(
    rig, space, shown, lowest, highest
):
    served = rig.describe(make := partial(Sampler, space, space))
    assert served.action_space == space
    envs = VecEnv(rig, make, num_envs=2)
    assert envs.action_space == envs.observation_space == shown
    envs.reset()
    actions = np.array([lowest, highest]) - lowest
    for _ in range(20):
        observations, _, _, infos = envs.step(actions)
        np.testing.assert_equal([info["action"] for info in infos], [lowest, highest])
        finals = [info["terminal_observation"] for info in infos if "episode" in info]
        assert all(observation in shown for observation in [*observations, *finals])
    with pytest.raises(rigline.RiglineError) as caught:
        envs.step(actions + 1)
    assert caught.value.code == "invalid_action"


def test_text_is_dropped_with_a_warning_and_nested_parts_are_named_by_their_path(rig):
    space = Dict(mission=Text(5), arm=Tuple([VECTOR, Discrete(2)]))
    with pytest.warns(UserWarning, match='will not see "mission"'):
        envs = VecEnv(rig, partial(Sampler, space, Discrete(2)))
    assert envs.observation_space == Dict({"arm.0": VECTOR, "arm.1": Discrete(2)})
    assert envs.reset().keys() == {"arm.0", "arm.1"}


@pytest.mark.filterwarnings("ignore::rigline.FaultWarning")
def test_a_fault_is_bootstrapped_and_counts_as_not_won(rig):
    envs = VecEnv(rig, Walk, num_envs=2, env_kwargs={"length": 2})
    envs.reset()
    envs.step(np.array([1, 1]))
    _, _, dones, (won, broken) = envs.step(np.array([1, 2]))
    assert dones.all() and envs.faults == 1
    assert won["is_success"] and (won["episode"]["r"], won["episode"]["l"]) == (1, 2)
    assert "floor gave way" in broken["rigline"]["fault"]
    assert broken["TimeLimit.truncated"] and broken["terminal_observation"] == [1]
    assert broken["is_success"] is False and broken["episode"]["r"] == 0

    class BreaksEveryOtherEpisode:
        actions = iter([1, 2, 1, 1] * 3)

        def predict(self, observations, **_):
            return np.array([next(self.actions)]), None

    envs = VecEnv(rig, Walk, env_kwargs={"length": 2})
    assert evaluate_policy(BreaksEveryOtherEpisode(), envs, n_eval_episodes=6) == (0.5, 0.5)
    assert envs.faults == 3


def test_members_are_used_as_on_a_dummy_vec_env(rig):
    def use(envs):
        envs.reset()
        envs.step(np.array([0, 1, 1]))
        envs.set_attr("route", [1, 2, 3], indices=[0, 2])
        envs.set_attr("route", None, indices=1)
        envs.set_attr("route", "for nobody", indices=[])
        (jump,) = envs.get_attr("jump", indices=-1)
        with pytest.raises(AttributeError):
            envs.get_attr("height")
        return [
            envs.get_attr("route"),
            envs.get_attr("position"),
            envs.env_method("jump", 2, indices=[1, 0], backwards=True),
            jump(3),
            envs.env_method("state_view", indices=1),
            envs.get_attr("position"),
            [envs.has_attr(name) for name in ("jump", "position", "height")],
        ]

    assert use(VecEnv(rig, Walk, num_envs=3)) == use(DummyVecEnv([Walk] * 3))


def test_what_a_served_environment_cannot_do_is_refused_by_name(rig):
    envs = VecEnv(rig, Walk, num_envs=2)
    for call, cause in [
        (lambda: envs.env_method("teleport"), 'no member "teleport"'),
        (lambda: envs.get_attr("length", indices=2), "[Ll]ane"),
        (lambda: VecEnv(rig, Walk, autoreset_mode="NextStep"), "same step"),
        (lambda: VecEnv(rig, "game24"), "needs tensors"),
        (lambda: VecEnv(rig, partial(Sampler, VECTOR, Dict(a=VECTOR))), "are one tensor"),
    ]:
        with pytest.raises(rigline.RiglineError, match=cause):
            call()
