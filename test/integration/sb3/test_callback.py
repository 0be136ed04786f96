"""Real learners, whose callback ends epochs."""

import csv
import threading
import warnings

import numpy as np
import pytest
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import VecMonitor
from toys import Walk

import rigline
from rigline.sb3 import CurriculumCallback, VecEnv


@pytest.fixture
def curriculum(rig, name):
    return rig.curriculum(
        name,
        env=Walk,
        env_kwargs={"length": 8, "choices": 2},
        max_episode_steps=10,
        tasks=range(2),
        held_out_episodes=4,
    )


def learner(algorithm, curriculum):
    settings = {"n_steps": 32, "n_epochs": 1} if algorithm is PPO else {"buffer_size": 1000}
    return algorithm("MlpPolicy", VecEnv(curriculum, num_envs=4), seed=0, device="cpu", **settings)


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_epochs_end_on_schedule_reach_the_lanes_and_are_logged(curriculum, algorithm, tmp_path):
    model = learner(algorithm, curriculum)
    model.set_logger(configure(str(tmp_path), ["csv"]))
    callback = CurriculumCallback(curriculum, every=256)
    model.learn(768, callback=callback)
    assert [report.epoch for report in callback.reports] == [1, 2, 3]
    assert callback.reports[0].accepted
    assert {info["rigline"]["epoch"] for info in model.get_env().reset_infos} == {3}

    rows = list(csv.DictReader((tmp_path / "progress.csv").read_text().splitlines()))
    rounds = [row for row in rows if row["rigline/epoch"]]
    assert [row["rigline/epoch"] for row in rounds] == ["1", "2", "3"]
    assert int(rounds[-1]["rigline/rigger_steps"]) == sum(r.steps for r in callback.reports)
    assert 0 <= float(rounds[-1]["rigline/held_out_success_rate"]) <= 1
    assert max(int(row["rigline/replayed_steps"] or 0) for row in rows) > 0
    assert any(row["rollout/success_rate"] for row in rows)


def test_a_second_call_of_learn_keeps_the_schedule(curriculum):
    model, callback = learner(PPO, curriculum), CurriculumCallback(curriculum, 512, max_steps=50)
    model.learn(256, callback=callback)
    model.learn(256, callback=callback)
    assert curriculum.epoch == 1
    model.learn(256, callback=callback)
    assert curriculum.epoch == 2
    assert all(report.steps <= 50 for report in callback.reports)


def test_learning_goes_on_during_a_background_round_and_ends_after_it(curriculum):
    model, learnt = learner(PPO, curriculum), threading.Event()

    def baseline(observations):
        """Holds the round up until the last rollout is over."""
        assert learnt.wait(300)
        return np.zeros(len(observations), int)

    def release(*_):
        if model.num_timesteps == 512:
            assert curriculum.epoch == 0
            learnt.set()
        return True

    callback = CurriculumCallback(curriculum, every=128, wait=False, baseline=baseline)
    model.learn(512, callback=[callback, ConvertCallback(release)])
    assert [report.epoch for report in callback.reports] == [curriculum.epoch] == [1]


def test_a_background_rounds_error_is_raised_from_learn(curriculum):
    callback = CurriculumCallback(curriculum, every=128, wait=False, baseline=lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        learner(PPO, curriculum).learn(128, callback=callback)


def test_an_unknown_wrapper_needs_a_python_policy_unless_the_callback_looks_under_it(curriculum):
    class Quiet(VecMonitor):
        pass

    envs = VecEnv(curriculum, num_envs=2)
    with pytest.warns(UserWarning, match="already wrapped"):
        model = PPO("MlpPolicy", Quiet(envs), n_steps=32, n_epochs=1, device="cpu")
    with pytest.warns(RuntimeWarning, match="Python policy.*what Quiet does"):
        model.learn(64, callback=CurriculumCallback(curriculum, 64, max_steps=50))
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*Python policy")
        model.learn(64, callback=CurriculumCallback(curriculum, 64, env=envs, max_steps=50))
    assert curriculum.epoch == 2


def test_bad_settings_are_refused_before_any_training(curriculum):
    with pytest.raises(rigline.RiglineError, match="every must be"):
        CurriculumCallback(curriculum, every=0)
    with pytest.raises(rigline.RiglineError, match='"max_step" is not an option'):
        CurriculumCallback(curriculum, every=1, max_step=5)
