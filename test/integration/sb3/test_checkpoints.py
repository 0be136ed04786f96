"""A loaded model takes its curriculum back to where it was when the model was saved."""

import json
import shutil
from pathlib import Path

import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import CheckpointCallback, ConvertCallback
from toys import Walk

import rigline
from rigline.sb3 import CurriculumCallback, VecEnv

WALK = {"env": Walk, "env_kwargs": {"length": 8, "choices": 2}, "max_episode_steps": 10}


def learner(curriculum):
    envs = VecEnv(curriculum, num_envs=4)
    return PPO("MlpPolicy", envs, n_steps=32, n_epochs=1, seed=0, device="cpu")


def rounds(curriculum, **options):
    return CurriculumCallback(curriculum, every=256, max_steps=1000, **options)


def known_wins(curriculum):
    return [(win.seed, win.epoch, len(win)) for win in curriculum.demonstrations()]


def test_a_checkpoint_resumes_on_a_restarted_server_and_the_later_epochs_stay(tmp_path):
    with rigline.serve(data=tmp_path / "data") as rig:
        curriculum, saved = rig.curriculum("walk", held_out_episodes=0, **WALK), {}

        def remember(*_):
            if model.num_timesteps == 128:
                saved.update(lessons=curriculum.lessons, wins=known_wins(curriculum))
            return True

        model, checkpoints = learner(curriculum), CheckpointCallback(32, tmp_path, "model")
        model.learn(768, callback=[rounds(curriculum), checkpoints, ConvertCallback(remember)])
        later = curriculum.lessons, known_wins(curriculum)
        assert curriculum.epoch == 3 and later[0] != saved["lessons"] and saved["wins"]

    with rigline.serve(data=tmp_path / "data") as rig:
        curriculum = rig.curriculum("walk", held_out_episodes=0, **WALK)
        envs, callback, epochs = VecEnv(curriculum, num_envs=4), rounds(curriculum), set()
        model = PPO.load(tmp_path / "model_128_steps.zip", envs, device="cpu")

        def watch(*_):
            epochs.update(info["rigline"]["epoch"] for info in envs.reset_infos)
            return True

        model.learn(128, callback=[callback, ConvertCallback(watch)], reset_num_timesteps=False)
        assert (curriculum.lessons, known_wins(curriculum)) == (saved["lessons"], saved["wins"])
        assert epochs == {4} and callback.reports == []
        model.learn(128, callback=callback, reset_num_timesteps=False)
        assert [report.epoch for report in callback.reports] == [5]

        curriculum.rollback(3, with_state=True)
        assert (curriculum.lessons, known_wins(curriculum)) == later


def test_only_a_loaded_model_goes_back_and_it_remembers_lessons_set_by_hand(walk, tmp_path):
    model, callback = learner(walk), rounds(walk)
    model.learn(128, callback=callback)
    by_hand = walk.set([{"wrappers": [{"stage": {"actions": [1]}}]}])
    lessons = walk.lessons
    model.learn(128, callback=callback).save(tmp_path / "model.zip")
    assert walk.epoch == by_hand

    walk.set([{}])
    PPO.load(tmp_path / "model.zip", model.get_env()).learn(0, callback=rounds(walk, resume=False))
    assert walk.lessons != lessons
    PPO.load(tmp_path / "model.zip", model.get_env()).learn(0, callback=rounds(walk))
    assert walk.lessons == lessons


def test_a_resumed_model_does_not_clone_its_wins_again(walk, tmp_path):
    settings = {"n_steps": 32, "n_epochs": 1, "learning_rate": 0.0, "device": "cpu"}
    model = PPO("MlpPolicy", VecEnv(walk, num_envs=4), seed=0, **settings)
    model.learn(128, callback=rounds(walk, imitate=True))
    # Now it always loses, so its rounds look for wins to imitate.
    model.policy.action_net.bias.data[0] = 20
    model.save(tmp_path / "model.zip")
    loaded = PPO.load(tmp_path / "model.zip", model.get_env(), device="cpu")
    callback = rounds(walk, imitate=True)
    loaded.learn(512, callback=callback)
    assert len(callback.wins) == 2
    assert (loaded.policy.parameters_to_vector() == model.policy.parameters_to_vector()).all()


def test_another_curriculum_of_the_same_name_is_left_as_it_is(walk, tmp_path):
    learner(walk).learn(128, callback=rounds(walk)).save(tmp_path / "model.zip")
    with rigline.serve() as other:
        stranger = other.curriculum(walk.name, **WALK)
        for epoch in (0, 2):
            while stranger.epoch < epoch:
                stranger.set([{}])
            model = PPO.load(tmp_path / "model.zip", VecEnv(stranger, num_envs=4))
            with pytest.warns(RuntimeWarning, match="this server does not have.*data="):
                model.learn(0, callback=rounds(stranger))
            assert stranger.epoch == epoch


def test_a_committed_position_takes_its_committed_store_back(tmp_path):
    """position-v1.json is the part of a saved model's `data` that the callback wrote."""
    here = Path(__file__).parent
    shutil.copy(here.parents[1] / "store/version-8.db", tmp_path / "rigline.db")
    with rigline.serve(data=tmp_path) as rig:
        curriculum = rig.curriculum("poles")
        lessons = curriculum.lessons
        curriculum.set([{}])
        model, callback = learner(curriculum), rounds(curriculum)
        vars(model).update(json.loads((here / "position-v1.json").read_text()))
        model.learn(128, callback=callback)
        assert curriculum.lessons == lessons and callback.reports == []
        assert model.rigline_curricula["poles"]["steps"] == 256
