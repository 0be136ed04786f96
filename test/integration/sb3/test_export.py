"""Exported models, run by the server, against `predict`."""

from functools import partial

import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text
from gymnasium.vector.utils import batch_space
from sb3_contrib import QRDQN, TQC, TRPO, CrossQ, MaskablePPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize, VecTransposeImage
from toys import Sampler

import rigline
from rigline.sb3 import VecEnv, export_onnx

pytestmark = [
    pytest.mark.filterwarnings("ignore:Stable-Baselines3 reads only tensors"),
    pytest.mark.filterwarnings("error::torch.jit.TracerWarning"),
]

ROWS = 1000
VECTOR = Box(-3, 5, (4,))
# Float32 could not tell these apart.
FAR = Box(1e9, 1e9 + 1, (4,), np.float64)
IMAGE = Box(0, 255, (36, 40, 3), np.uint8)
MIXED = Dict(image=IMAGE, place=VECTOR, action=Discrete(3), bits=MultiBinary(2), mission=Text(4))
FORCES = Box(np.float32([-0.5, 0.1]), np.float32([0.25, 2]))


def normalised(envs, **options):
    return VecNormalize(envs, clip_obs=1.2, **options)


def normalised_far(envs):
    envs = normalised(envs)
    # From its usual start at 0, the running mean would swell the variance for a very long time.
    envs.obs_rms.mean += FAR.low
    return envs


CASES = {
    "ppo-normalised": (PPO, FAR, Discrete(4), normalised_far, {}),
    "ppo-clipped": (PPO, VECTOR, FORCES, normalised, {}),
    "ppo-image": (PPO, IMAGE, Discrete(4), None, {}),
    "ppo-dict": (PPO, MIXED, Discrete(4), partial(normalised, norm_obs_keys=["place"]), {}),
    "ppo-multi-discrete": (PPO, MultiDiscrete([4, 5]), MultiDiscrete([2, 3, 4]), None, {}),
    "ppo-multi-binary": (PPO, VECTOR, MultiBinary(3), None, {}),
    "ppo-sde": (PPO, VECTOR, FORCES, None, {"use_sde": True}),
    "a2c": (A2C, Discrete(20), Discrete(4), None, {}),
    "dqn-normalised": (DQN, VECTOR, Discrete(4), normalised, {}),
    "dqn-image": (DQN, IMAGE, Discrete(4), None, {}),
    "sac-normalised": (SAC, VECTOR, FORCES, normalised, {}),
    "sac-image": (SAC, IMAGE, FORCES, None, {}),
    "sac-sde": (SAC, VECTOR, FORCES, None, {"use_sde": True}),
    "td3": (TD3, VECTOR, FORCES, normalised, {}),
    "tqc": (TQC, VECTOR, FORCES, normalised, {}),
    "crossq": (CrossQ, VECTOR, FORCES, None, {"policy_kwargs": {"net_arch": [32]}}),
    "qrdqn": (QRDQN, VECTOR, Discrete(4), None, {}),
    "trpo": (TRPO, VECTOR, Discrete(4), None, {"n_steps": 8, "batch_size": 16}),
}


def trained(rig, algorithm, observations, actions, wrap=None, options=None):
    envs = VecEnv(rig, partial(Sampler, observations, actions), num_envs=2)
    policy = "MlpPolicy" if observations != IMAGE else "CnnPolicy"
    settings = {"n_steps": 8} if algorithm in (PPO, A2C, TRPO) else {"buffer_size": 64}
    settings |= {"batch_size": 16, "n_epochs": 1} if algorithm is PPO else {}
    model = algorithm(
        "MultiInputPolicy" if isinstance(observations, Dict) else policy,
        wrap(envs) if wrap else envs,
        seed=0,
        device="cpu",
        **settings | (options or {}),
    ).learn(32)
    # A network that has learnt so little would give every observation the same action.
    for name, weights in model.policy.named_parameters():
        if name.endswith("weight") and "log_std" not in name:
            torch.nn.init.kaiming_normal_(weights)
        elif name.endswith("bias") and "log_std" not in name:
            torch.nn.init.zeros_(weights)
    return model


def samples(space):
    batch = batch_space(space, ROWS)
    batch.seed(0)
    return batch.sample()


def predict(model, observations, deterministic):
    if isinstance(observations, dict):
        observations = {key: observations[key] for key in model.observation_space}
    if normaliser := model.get_vec_normalize_env():
        observations = normaliser.normalize_obs(observations)
    return model.predict(observations, deterministic=deterministic)[0]


@pytest.mark.parametrize("case", CASES)
def test_the_servers_actions_are_those_of_predict_on_1000_observations(rig, case):
    _, space, actions, *_ = CASES[case]
    model, observations = trained(rig, *CASES[case]), samples(space)
    policy = export_onnx(model)
    expected = predict(model, observations, deterministic=True)
    assert len(np.unique(expected, axis=0)) > 1
    if case == "ppo-clipped":
        assert (expected == actions.low).any() and (expected == actions.high).any()
    served = rig.policy(policy)
    np.testing.assert_allclose(served.act(observations, deterministic=True), expected, atol=1e-4)
    if space is not MIXED:
        assert np.allclose(served.act(observations[:1], deterministic=True), expected[:1], 0, 1e-4)
        session = onnxruntime.InferenceSession(policy)
        (alone,) = session.run(["action"], {"observation": observations})
        np.testing.assert_allclose(alone, expected, atol=1e-4)
    result = rig.evaluate(partial(Sampler, space, actions), policy, seeds=range(3))
    assert (result.episodes, result.faults) == (3, 0)


@pytest.mark.parametrize(
    "case", ["ppo-clipped", "ppo-multi-discrete", "ppo-multi-binary", "sac-normalised", "sac-sde"]
)
def test_samples_are_distributed_as_those_of_predict(rig, case):
    model = trained(rig, *CASES[case])
    observations = np.repeat(samples(CASES[case][1])[:1], 20_000, axis=0)
    if model.use_sde:
        model.policy.reset_noise(len(observations))
    expected = predict(model, observations, deterministic=False)
    sampled = rig.policy(export_onnx(model)).act(observations, seed=0)
    assert expected.std(axis=0).max() > 0.05
    np.testing.assert_allclose(sampled.mean(axis=0), expected.mean(axis=0), atol=0.03)
    np.testing.assert_allclose(sampled.std(axis=0), expected.std(axis=0), atol=0.03)


@pytest.mark.parametrize("rate", [0, 0.4])
def test_dqn_explores_at_its_present_rate(rig, rate):
    model, observations = trained(rig, DQN, VECTOR, Discrete(4)), samples(VECTOR)
    model.exploration_rate = rate
    sampled = rig.policy(export_onnx(model)).act(observations, seed=0)
    strays = sampled != predict(model, observations, deterministic=True)
    assert strays.mean() == pytest.approx(rate * 3 / 4, rel=0.15)


def test_an_export_reads_and_gives_the_environments_own_choices(rig):
    model = trained(rig, PPO, Discrete(20, start=-7), Discrete(4, start=3))
    acted = rig.policy(export_onnx(model)).act(np.arange(20) - 7, deterministic=True)
    assert acted.tolist() == (model.predict(np.arange(20), deterministic=True)[0] + 3).tolist()


def test_an_image_is_normalised_after_it_is_transposed_if_the_wrappers_say_so(rig):
    options = {"policy_kwargs": {"normalize_images": False}}
    model = trained(rig, PPO, IMAGE, FORCES, lambda e: normalised(VecTransposeImage(e)), options)
    images = samples(IMAGE)[:50]
    expected = predict(model, images.transpose(0, 3, 1, 2), deterministic=True)
    acted = rig.policy(export_onnx(model)).act(images, deterministic=True)
    np.testing.assert_allclose(acted, expected, atol=1e-4)


def test_a_loaded_model_needs_its_environment_and_then_exports_the_same(rig, tmp_path):
    model = trained(rig, *CASES["ppo-clipped"])
    model.save(tmp_path / "model.zip")
    loaded = PPO.load(tmp_path / "model.zip", device="cpu")
    with pytest.raises(rigline.RiglineError, match="Pass env="):
        export_onnx(loaded)
    with pytest.raises(rigline.RiglineError, match="does not fit"):
        export_onnx(loaded, env=VecEnv(rig, "cartpole"))
    export_onnx(loaded, tmp_path / "policy.onnx", env=model.get_env())
    assert (tmp_path / "policy.onnx").read_bytes() == export_onnx(model)


def test_what_an_export_would_miss_is_refused(rig):
    class Contrary(ActorCriticPolicy):
        def _predict(self, observation, deterministic=False):
            return 1 - super()._predict(observation, deterministic)

    with pytest.raises(rigline.RiglineError, match="Cannot export a Contrary"):
        export_onnx(PPO(Contrary, VecEnv(rig, "cartpole")))

    class Cautious(PPO):
        def predict(self, observation, *arguments, **options):
            return super().predict(observation / 2, *arguments, **options)

    class Own(VecMonitor):
        pass

    with pytest.raises(rigline.RiglineError, match="Cannot export a Cautious"):
        export_onnx(Cautious("MlpPolicy", VecEnv(rig, "cartpole")))
    with pytest.warns(UserWarning, match="already wrapped"):
        envs = Own(VecEnv(rig, "cartpole"))
    with pytest.raises(rigline.RiglineError, match="what Own does"):
        export_onnx(PPO("MlpPolicy", envs))


@pytest.mark.parametrize("actions", [Discrete(4), MultiDiscrete([2, 2]), MultiBinary(2)], ids=str)
def test_a_maskable_model_takes_the_mask_as_predict_does(actions):
    class Masked(Sampler):
        def action_masks(self):
            return np.ones(4, bool)

    model = MaskablePPO("MlpPolicy", Masked(VECTOR, actions), seed=0, device="cpu")
    observations, masks = samples(VECTOR), np.ones((ROWS, 4), bool)
    masks[np.arange(ROWS), np.arange(ROWS) % 4] = False
    expected, _ = model.predict(observations, deterministic=True, action_masks=masks)
    assert (expected != model.predict(observations, deterministic=True)[0]).any()
    inputs = {"observation": observations, "action_mask": masks}
    (acted,) = onnxruntime.InferenceSession(export_onnx(model)).run(["action"], inputs)
    np.testing.assert_equal(acted, expected)
