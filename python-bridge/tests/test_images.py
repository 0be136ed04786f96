"""Large observations, whose buffers the worker and the server use again and again."""

import time

import gymnasium as gym
import numpy as np
import pytest
from support import assert_same, without_facts

import rigline
from rigline._stepping.lane_stream import Pending
from rigline._wire.messages import pb

LANES = 6
ENV = "py:test_images:Noise"


class Noise(gym.Env):
    observation_space = gym.spaces.Dict(
        image=gym.spaces.Box(0, 255, (256, 256, 3), np.uint8),
        depth=gym.spaces.Box(0, 1, (33,), np.float64),
        name=gym.spaces.Text(9),
        turn=gym.spaces.Discrete(9),
    )
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        random = self.np_random
        image = random.integers(256, size=(256, 256, 3), dtype=np.uint8)
        seen = {"image": image, "depth": random.random(33), "name": f"n{image[0, 0, 0]}", "turn": 1}
        return seen, float(action), bool(random.random() < 0.2), False, {}


@pytest.fixture(params=["direct", "grpc"])
def envs(rig, request):
    with rigline.connect(rig.address) as over_grpc:
        client = rig if request.param == "direct" else over_grpc
        with client.make_vec(ENV, LANES) as opened:
            yield opened


def expected_steps(count):
    local = gym.vector.SyncVectorEnv([Noise] * LANES)
    local.reset(seed=0)
    return [local.step(np.ones(LANES, int)) for _ in range(count)]


def test_what_a_trainer_was_given_is_never_overwritten(envs):
    envs.reset(seed=0)
    steps = [without_facts(envs.step([1] * LANES)) for _ in range(12)]
    assert_same(steps, expected_steps(12))


def test_answers_that_wait_to_be_read_keep_their_own_observations(envs):
    envs.reset(seed=0)
    lanes, actions = envs._lanes, [1] * LANES
    request = lanes.step_request(actions, batched=True).SerializeToString()
    seen = [envs.step(actions)[0] for _ in range(2)]
    for _ in range(10):
        lanes.send(Pending(pb.LanesRequest.FromString(request)))
    time.sleep(0.2)
    seen += [lanes.decoder.arrays(lanes.receive().response.steps, LANES)[0] for _ in range(10)]
    assert_same(seen, [step[0] for step in expected_steps(12)])
