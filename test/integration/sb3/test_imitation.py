"""Wins are cloned into on-policy learners, and added to the buffers of off-policy ones."""

import numpy as np
import pytest
from sb3_contrib import ARS, MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO, SAC, HerReplayBuffer
from stable_baselines3.common.vec_env import VecEnvWrapper, VecFrameStack, VecNormalize
from toys import Walk

import rigline
from rigline.sb3 import CurriculumCallback, VecEnv, export_onnx, imitate

# With no updates, whatever these learn comes from the wins.
FROZEN = {"n_steps": 32, "n_epochs": 1, "learning_rate": 0.0, "seed": 0, "device": "cpu"}
NO_UPDATES = {"buffer_size": 1000, "learning_starts": 10**6, "seed": 0, "device": "cpu"}


def normalised_stack(envs):
    return VecNormalize(VecFrameStack(envs, 2))


def win_rate(rig, model):
    walk = {"env_kwargs": {"length": 8, "choices": 2}, "max_episode_steps": 10}
    return rig.evaluate(Walk, export_onnx(model), seeds=range(50), **walk).success_rate


@pytest.mark.parametrize("wrap", [lambda envs: envs, normalised_stack])
def test_the_callback_clones_wins(rig, walk, wrap):
    model = PPO("MlpPolicy", wrap(VecEnv(walk, num_envs=4)), **FROZEN)
    assert win_rate(rig, model) < 0.1
    callback = CurriculumCallback(walk, every=256, imitate=True, max_steps=1000)
    model.learn(512, callback=callback)
    assert len(callback.wins) == 2 and win_rate(rig, model) > 0.25


def test_a_model_that_wins_by_itself_imitates_nothing(walk):
    model = PPO("MlpPolicy", VecEnv(walk, num_envs=4), **FROZEN)
    model.policy.action_net.bias.data[1] = 20
    callback = CurriculumCallback(walk, every=128, imitate=True, max_steps=500)
    model.learn(256, callback=callback)
    assert len(callback.reports) == 2 and callback.wins == []


def test_by_default_the_callback_changes_no_weight(walk):
    model = PPO("MlpPolicy", VecEnv(walk, num_envs=4), **FROZEN)
    before, callback = export_onnx(model), CurriculumCallback(walk, every=128, max_steps=500)
    model.learn(256, callback=callback)
    assert export_onnx(model) == before and callback.wins == []


@pytest.mark.parametrize("algorithm", [RecurrentPPO, MaskablePPO])
def test_other_on_policy_learners_clone_wins_of_several_lengths(rig, name, algorithm):
    options = {"env_kwargs": {"length": 8, "choices": 2}, "tasks": range(2)}
    curriculum = rig.curriculum(name, Walk, witnesses={0: [1] * 8, 1: [0] + [1] * 8}, **options)
    policy, sizes = ("MlpLstmPolicy", {"lstm_hidden_size": 8})
    if algorithm is MaskablePPO:
        policy, sizes = "MlpPolicy", {}
    model = algorithm(policy, VecEnv(curriculum, num_envs=2), policy_kwargs=sizes, **FROZEN)
    imitate(model, curriculum.demonstrations())
    assert win_rate(rig, model) > 0.4


def test_continuous_actions_are_cloned(slide):
    curriculum = slide()
    model = PPO("MlpPolicy", VecEnv(curriculum, num_envs=2), **FROZEN)
    imitate(model, curriculum.demonstrations(), samples=50_000)
    assert model.predict(np.float32([2, 5]), deterministic=True)[0] == pytest.approx(3, abs=0.2)


def test_a_buffer_gets_a_win_as_the_learner_itself_would_have_stored_it(slide):
    curriculum = slide()
    model = SAC("MlpPolicy", normalised_stack(VecEnv(curriculum)), **NO_UPDATES)
    model.learn(3)
    statistics = model.get_vec_normalize_env().obs_rms.copy()
    imitate(model, curriculum.demonstrations()[:1])
    buffer = model.replay_buffer
    assert buffer.size() == 8
    frames = [[0, 0], *([position, 5] for position in range(6))]
    stacks = np.concatenate([frames[:-1], frames[1:]], axis=1)
    np.testing.assert_equal(buffer.observations[3:8, 0], stacks[:-1])
    np.testing.assert_equal(buffer.next_observations[3:8, 0], stacks[1:])
    assert buffer.actions[3:8].ravel().tolist() == [1] * 5
    assert buffer.rewards[3:8, 0].tolist() == [0, 0, 0, 0, 1]
    # The learner's own episode is cut, and is still bootstrapped.
    assert buffer.dones[2:8, 0].tolist() == [1, 0, 0, 0, 0, 1]
    assert buffer.timeouts[2:8, 0].tolist() == [1, 0, 0, 0, 0, 0]
    assert model.get_vec_normalize_env().obs_rms.count == statistics.count


def test_hers_episodes_stay_apart_when_wins_come_between_them_and_the_buffer_wraps(slide):
    curriculum = slide(goals=True)
    model = SAC(
        "MultiInputPolicy",
        VecEnv(curriculum, num_envs=3),
        replay_buffer_class=HerReplayBuffer,
        replay_buffer_kwargs={"copy_info_dict": True},
        **NO_UPDATES | {"buffer_size": 150},
    )
    # The model never acts, so only a win takes the largest action.
    callback = CurriculumCallback(curriculum, every=70, imitate=True, max_steps=300)
    model.learn(180, callback=callback)
    buffer = model.replay_buffer
    assert buffer.full and len(callback.wins) == 2
    wins = 0
    for row, lane in np.argwhere((buffer.ep_length > 0) & (buffer.ep_start == np.c_[:50])):
        rows = (row + np.arange(buffer.ep_length[row, lane])) % 50
        before, after = buffer.observations, buffer.next_observations
        for key in before:
            np.testing.assert_equal(before[key][rows[1:], lane], after[key][rows[:-1], lane])
        if (buffer.actions[rows, lane] == 1).all():
            wins += 1
            assert buffer.rewards[rows[-1], lane] == 1
    assert wins >= 3 and len(buffer.sample(64).rewards) == 64


def test_one_call_fills_half_a_buffer_at_most_and_keeps_the_rewards(walk):
    model = DQN("MlpPolicy", VecEnv(walk, num_envs=4), **NO_UPDATES | {"buffer_size": 40})
    imitate(model, walk.demonstrations(), samples=1000)
    buffer = model.replay_buffer
    assert buffer.size() == 5 and buffer.rewards[4].tolist() == [1] * 4


def test_what_cannot_be_imitated_is_refused(walk):
    class Flipped(VecEnvWrapper):
        def reset(self):
            return self.venv.reset()

        def step_async(self, actions):
            self.venv.step_async(1 - actions)

        def step_wait(self):
            return self.venv.step_wait()

    wins, envs = walk.demonstrations(), VecEnv(walk, num_envs=2)
    callback = CurriculumCallback(walk, every=10, imitate=True)
    for call, cause in [
        (lambda: imitate(PPO("MlpPolicy", Flipped(envs), **FROZEN), wins), "changes actions"),
        (lambda: imitate(PPO("MlpPolicy", envs, **FROZEN), [[1, 1]]), "Expected wins"),
        (lambda: ARS("LinearPolicy", envs).learn(10, callback=callback), "ARS cannot imitate"),
    ]:
        with pytest.raises(rigline.RiglineError, match=cause):
            call()
