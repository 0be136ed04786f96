"""Each kind of learner trains across an epoch swap, as the manual's recipes set it up."""

import numpy as np
import pytest
from sb3_contrib import ARS, TQC, MaskablePPO, RecurrentPPO
from stable_baselines3 import PPO, SAC, HerReplayBuffer
from stable_baselines3.common.vec_env import VecFrameStack
from toys import MaskedWalk

from rigline.sb3 import CurriculumCallback, VecEnv

# The Python policy would hide a model that cannot be exported.
pytestmark = pytest.mark.filterwarnings("error:Rounds will use the model as a Python policy")

ON_POLICY = {"n_steps": 32, "n_epochs": 1, "seed": 0, "device": "cpu"}
OFF_POLICY = {"buffer_size": 2000, "batch_size": 16, "train_freq": 8, "seed": 0, "device": "cpu"}
SMALL = {"net_arch": [16]}


def train_across_a_swap(model, curriculum):
    before = [weights.detach().clone() for weights in model.policy.parameters()]
    callback = CurriculumCallback(curriculum, every=128, max_steps=1000)
    model.learn(256, callback=callback)
    envs = model.get_env().unwrapped
    assert [report.epoch for report in callback.reports] == [1, 2]
    assert all(report.diagnosis.baseline.faults == 0 for report in callback.reports)
    assert {info["rigline"]["epoch"] for info in envs.reset_infos} == {2}
    assert envs.replayed_steps + envs.skipped_steps > 0 and envs.faults == 0
    assert any(
        (old != new).any() for old, new in zip(before, model.policy.parameters(), strict=True)
    )


def test_maskable_ppo(rig, name):
    options = {"max_episode_steps": 10, "tasks": range(2), "held_out_episodes": 4}
    curriculum = rig.curriculum(name, MaskedWalk, env_kwargs={"length": 8}, **options)
    model = MaskablePPO("MlpPolicy", VecEnv(curriculum, num_envs=4), **ON_POLICY)
    train_across_a_swap(model, curriculum)


def test_a_maskable_model_obeys_masks_as_a_python_policy_too(rig, name):
    class Own(MaskablePPO):
        def predict(self, *arguments, action_masks=None, **options):
            return super().predict(*arguments, action_masks=action_masks, **options)

    curriculum = rig.curriculum(name, MaskedWalk, max_episode_steps=10, held_out_episodes=20)
    callback = CurriculumCallback(curriculum, every=1000, max_steps=3000)
    with pytest.warns(RuntimeWarning, match="Python policy"):
        Own("MlpPolicy", VecEnv(curriculum, num_envs=2), **ON_POLICY).learn(64, callback=callback)
    assert (callback.reports[0].held_out.episodes, callback.reports[0].held_out.faults) == (20, 0)


def test_recurrent_ppo(walk):
    settings = ON_POLICY | {"policy_kwargs": {"lstm_hidden_size": 8}}
    train_across_a_swap(RecurrentPPO("MlpLstmPolicy", VecEnv(walk, num_envs=4), **settings), walk)


def test_frame_stack(walk):
    envs = VecFrameStack(VecEnv(walk, num_envs=4), 3)
    train_across_a_swap(PPO("MlpPolicy", envs, **ON_POLICY), walk)


def test_tqc(slide):
    curriculum = slide()
    model = TQC("MlpPolicy", VecEnv(curriculum, num_envs=4), policy_kwargs=SMALL, **OFF_POLICY)
    train_across_a_swap(model, curriculum)


def test_sac_with_her(slide):
    curriculum = slide(goals=True)
    model = SAC(
        "MultiInputPolicy",
        VecEnv(curriculum, num_envs=4),
        replay_buffer_class=HerReplayBuffer,
        replay_buffer_kwargs={"copy_info_dict": True},
        policy_kwargs=SMALL,
        **OFF_POLICY,
    )
    train_across_a_swap(model, curriculum)
    batch = model.replay_buffer.sample(200)
    after = batch.next_observations
    is_there = abs(after["achieved_goal"] - after["desired_goal"]) < 0.5
    assert is_there.any() and not is_there.all()
    np.testing.assert_array_equal(batch.rewards, is_there)


def test_ars_plays_its_rounds_as_a_python_policy(walk):
    model = ARS("LinearPolicy", VecEnv(walk), n_delta=2, seed=0, device="cpu")
    with pytest.warns(RuntimeWarning, match="Python policy.*ARSLinearPolicy"):
        model.learn(80, callback=CurriculumCallback(walk, every=30, max_steps=300))
    assert walk.epoch >= 2


def test_the_manuals_recipes_run(run_page):
    run_page("docs/sb3.md")
