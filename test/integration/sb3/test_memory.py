"""Policies with state, played by the server over whole episodes, against `predict`."""

from functools import partial

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecEnvWrapper, VecFrameStack, VecNormalize
from toys import Checksum

import rigline
from rigline.sb3 import CurriculumCallback, VecEnv, export_onnx
from rigline.sb3._policy import PythonPolicy

VECTOR, IMAGE = Box(-3, 5, (4,)), Box(0, 255, (5, 6, 3), np.uint8)
FORCES = Box(np.float32([-0.5, 0.1]), np.float32([0.25, 2]))
SEEDS = range(12)


class WithLastAction(VecEnvWrapper):
    """Adds the last action to the observation, and sends the next choice in its place."""

    def __init__(self, envs):
        super().__init__(envs, Box(-9, 9, (5,)))
        self.last = np.zeros(envs.num_envs)

    def reset(self):
        self.last[:] = 0
        return np.c_[self.venv.reset(), self.last]

    def step_async(self, actions):
        self.last = actions + 1.0
        self.venv.step_async((actions + 1) % self.action_space.n)

    def step_wait(self):
        observations, rewards, dones, infos = self.venv.step_wait()
        self.last[dones] = 0
        return np.c_[observations, self.extra(rewards)], rewards, dones, infos

    def extra(self, rewards):
        return self.last


class WithReward(WithLastAction):
    def extra(self, rewards):
        return rewards


def stacked(envs):
    return VecFrameStack(envs, 3)


CASES = {
    "lstm": (RecurrentPPO, VECTOR, Discrete(4, start=2), VecNormalize),
    "lstm-forces": (RecurrentPPO, VECTOR, FORCES, None),
    "lstm-stack": (RecurrentPPO, VECTOR, MultiBinary(2), stacked),
    "stack-normalised": (PPO, VECTOR, Discrete(4), lambda envs: VecNormalize(stacked(envs))),
    "normalised-stack": (PPO, VECTOR, Discrete(4), lambda envs: stacked(VecNormalize(envs))),
    "stack-dict": (PPO, Dict(a=VECTOR, b=Box(0, 9, (2, 2), np.int64)), Discrete(4), stacked),
    "stack-image": (PPO, IMAGE, Discrete(4), stacked),
}


def untrained(rig, algorithm, observations, actions, wrap):
    envs = VecEnv(rig, partial(Checksum, observations, actions), num_envs=2)
    envs = wrap(envs) if wrap else envs
    policy = "MultiInput" if isinstance(observations, Dict) else "Mlp"
    policy += "LstmPolicy" if algorithm is RecurrentPPO else "Policy"
    sizes = {"lstm_hidden_size": 8, "n_lstm_layers": 2} if algorithm is RecurrentPPO else {}
    model = algorithm(policy, envs, policy_kwargs=sizes, n_steps=32, seed=0, device="cpu")
    for name, weights in model.policy.named_parameters():
        if "weight" in name:
            torch.nn.init.kaiming_normal_(weights)
    if normaliser := model.get_vec_normalize_env():
        for _ in range(10):
            model.get_env().reset()
        normaliser.training = False
    return model


def returns_of_predict(model):
    """As Stable-Baselines3 itself plays each seed, through the real wrappers."""
    envs, returns = model.get_env(), []
    for seed in SEEDS:
        envs.seed(seed)
        observations, state, dones = envs.reset(), None, np.zeros(2, bool)
        while not dones[0]:
            actions, state = model.predict(observations, state, dones, deterministic=True)
            observations, _, dones, infos = envs.step(actions)
        returns.append(infos[0]["episode"]["r"])
    return returns


def assert_plays_as_predict(rig, model, policy, observations, actions):
    make, expected = partial(Checksum, observations, actions), returns_of_predict(model)
    assert len(set(expected)) > len(SEEDS) / 2
    together = rig.evaluate(make, policy, seeds=SEEDS, deterministic=True)
    assert together.faults == 0
    assert together.mean_return == pytest.approx(np.mean(expected), rel=1e-5)


@pytest.mark.filterwarnings("error::torch.jit.TracerWarning")
@pytest.mark.parametrize("case", CASES)
def test_an_export_plays_whole_episodes_as_predict_does(rig, case):
    model = untrained(rig, *CASES[case])
    assert_plays_as_predict(rig, model, export_onnx(model), *CASES[case][1:3])


@pytest.mark.parametrize(
    "case",
    [
        CASES["lstm"],
        CASES["lstm-stack"],
        CASES["stack-dict"],
        (PPO, VECTOR, Discrete(4), WithLastAction),
    ],
)
def test_the_python_policy_plays_whole_episodes_as_predict_does(rig, case):
    model = untrained(rig, *case)
    policy = PythonPolicy(model, model.get_env(), deterministic=True, copies_weights=True)
    assert_plays_as_predict(rig, model, policy, *case[1:3])


def test_a_wrapper_that_needs_the_reward_is_refused(rig):
    model = untrained(rig, PPO, VECTOR, Discrete(4), WithReward)
    policy = PythonPolicy(model, model.get_env(), deterministic=True, copies_weights=False)
    with pytest.raises(rigline.RiglineError, match="puts the reward in the observation"):
        rig.evaluate(partial(Checksum, VECTOR, Discrete(4)), policy, seeds=SEEDS)


class ThroughNumPy(FlattenExtractor):
    def forward(self, observations):
        return torch.as_tensor(np.sin(observations.numpy()))


@pytest.mark.parametrize("wait", [True, False])
def test_the_callback_uses_a_network_that_a_trace_gets_wrong_as_a_python_policy(walk, wait):
    settings = {"policy_kwargs": {"features_extractor_class": ThroughNumPy}, "device": "cpu"}
    model = PPO("MlpPolicy", VecEnv(walk, num_envs=2), n_steps=32, n_epochs=1, **settings)
    callback = CurriculumCallback(walk, every=64, max_steps=300, wait=wait)
    with pytest.warns(RuntimeWarning, match="as a Python policy.*NumPy") as caught:
        model.learn(64).learn(128, callback=callback)
    assert sum("Python policy" in str(each.message) for each in caught) == 1
    assert callback.reports[0].diagnosis.baseline.episodes > 0
