"""Infos that travel packed come out as those that travel as text, and as Gymnasium's."""

import gymnasium as gym
import numpy as np
import pytest
from support import assert_same, hook, without_facts

from rigline._trainers.same_step import SameStepLanes
from rigline._wire.messages import pb

LANES = 5
NUMBERS = {
    "whole": 3.0,
    "minus_zero": -0.0,
    "large": 1e20,
    "small": 1e-7,
    "nan": float("nan"),
    "count": -(2**60),
    "flag": True,
    **{name: np.dtype(name).type(1) for name in ("bool", "int8", "uint32", "int64", "float64")},
    "top": np.uint64(2**64 - 1),
    "half": np.float16(0.1),
    "single": np.float32("inf"),
    "grid": np.arange(6, dtype=np.float32).reshape(2, 3).T,
    "none": np.zeros((0, 2), np.uint8),
    'odd "key" é': 1,
}
INFOS = [
    NUMBERS,
    {},
    {"x": 1, "whole": 0.5},
    {"whole": 2, "x": 7},
    {"x": np.float32(1.5), "bool": np.bool_(False)},
    {"x": 2, "name": "text", "bool": np.bool_(True)},
    {"bool": False, "episode": {"r": 1.0}},
    {"grid": np.ones((3, 2), np.int16)},
    {"grid": np.ones((3, 2), np.float32)},
    {"_y": 3, "$z": 4, 5: 6},
    {"zero_d": np.array(1.5), "swapped": np.ones(2, ">f4")},
]


class Informative(gym.Env):
    """The action picks the info."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(len(INFOS))

    def reset(self, *, seed=None, options=None):
        return 0, {"x": 0, "from_reset": 0.25}

    def step(self, action):
        return 0, 0.0, action == 4, False, dict(INFOS[action])


def random_actions():
    random = np.random.default_rng(0)
    yield from ([action] * LANES for action in range(len(INFOS)))
    for _ in range(80):
        yield random.choice(random.integers(len(INFOS), size=3), LANES)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_they_are_those_of_sync_vector_env_in_the_same_order(rig, mode):
    local = gym.vector.SyncVectorEnv([Informative] * LANES, autoreset_mode=mode)
    with rig.make_vec(Informative, LANES, autoreset_mode=mode) as served:
        assert_same(without_facts(served.reset()), local.reset())
        for actions in random_actions():
            actual, expected = without_facts(served.step(actions)), local.step(np.array(actions))
            assert_same(actual, expected)
            assert mode == "SameStep" or list(actual[4]) == list(expected[4])
        mask = np.arange(LANES) % 2 == 1
        actual, expected = (envs.reset(options={"reset_mask": mask}) for envs in (served, local))
        assert_same(without_facts(actual), expected)


def test_a_client_that_does_not_ask_for_tables_gets_the_same_as_text(rig):
    wrappers = [hook("max_steps", steps=7)]
    packed, texts = (rig.make_vec(Informative, LANES, wrappers=wrappers) for _ in range(2))
    opening = pb.Open.FromString(texts._lanes._opening)
    opening.ClearField("info_tables")
    texts._lanes.stream.close()
    texts._lanes._opening, texts._lanes._stream = opening.SerializeToString(), None
    with packed, texts:
        resets = [envs._lanes.reset([0] * LANES, None) for envs in (packed, texts)]
        assert [(len(each.info_tables), len(each.infos)) for each in resets] == [(1, 0), (0, LANES)]
        for actions in random_actions():
            assert_same(packed.step(actions), texts.step(actions))


def test_a_lanes_own_info_keeps_its_types(rig):
    with rig.make(Informative) as env:
        env.reset()
        assert_same(env.step(0)[4], NUMBERS)
    lanes = SameStepLanes(rig, Informative, 3, {})
    with lanes.envs:
        lanes.reset(None, None)
        assert_same(lanes.step([0, 5, 2]).infos, [NUMBERS, INFOS[5], INFOS[2]])


class Given(Informative):
    def step(self, action):
        infos = [{"x": 1.5}, {"x": 1, "name": "a"}, {"x": float("nan"), "name": "b"}]
        return 0, 0.0, False, False, infos[action]


def test_a_packed_row_chooses_the_dtype_for_the_rows_after_it(rig):
    with rig.make_vec(Given, 3) as served:
        served.reset()
        assert_same(served.step([0, 1, 2])[4]["x"], np.array([1.5, 1, np.nan]))
