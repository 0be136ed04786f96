"""Demonstrations go in and out as data sets of the real Minari."""

import json

import gymnasium as gym
import minari
import numpy as np
import pytest
from gymnasium import spaces

import rigline
from rigline.minari import save_dataset

# Minari asks for an author, a link and so on.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:minari")

FORMATS = ["hdf5", "arrow"]


class Reach(gym.Env):
    """Moves to a goal that the seed places, and wins by pressing there. It has 4 steps."""

    place = spaces.Box(-9, 9, (2,))
    observation_space = spaces.Dict(
        {"goal": place, "self": spaces.Tuple([place, spaces.Discrete(5)])}
    )
    action_space = spaces.Dict({"move": spaces.Box(-1, 1, (2,)), "press": spaces.Discrete(2)})

    def __init__(self, speed=1.0):
        self.speed = speed

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        drawn = self.np_random.uniform(-1, 1, 2)
        self.goal = np.float32((options or {}).get("goal", drawn))
        self.position, self.steps = np.zeros(2, np.float32), 0
        return self.observe(), {}

    def observe(self):
        return {"goal": self.goal, "self": (self.position, self.steps)}

    def step(self, action):
        self.position = np.float32(self.position + self.speed * action["move"])
        self.steps += 1
        won = bool(action["press"] and np.allclose(self.position, self.goal, atol=1e-5))
        return self.observe(), float(won), won, self.steps == 4, {"is_success": won}


def record(*resets, presses=(0, 1), data_format="hdf5"):
    """Each episode makes two half moves. With `presses`, it goes on for that many steps."""
    env = minari.DataCollector(Reach(), data_format=data_format)
    for reset in resets:
        reset = dict(reset)
        own = reset.pop("presses", presses)
        goal = env.reset(**reset)[0]["goal"]
        for step, press in enumerate(own):
            env.step({"move": goal / 2 * (step < 2), "press": np.int64(press)})
    return env.create_dataset("reach/scripted-v0")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    return tmp_path / "datasets"


@pytest.fixture(scope="module")
def rig():
    with rigline.serve() as client:
        yield client


@pytest.fixture
def name(request):
    return request.node.name


@pytest.mark.parametrize("data_format", FORMATS)
def test_recorded_episodes_go_in_and_come_out_the_same(rig, name, data_format):
    # With no seed, Minari draws one of 64 bits.
    record({"seed": 3}, {"seed": 2**64 - 1}, {}, data_format=data_format)
    given = minari.load_dataset("reach/scripted-v0")
    wins = rig.curriculum(name, Reach, witnesses=given).demonstrations()
    save_dataset(wins, "reach/wins-v0", data_format=data_format)
    saved = minari.load_dataset("reach/wins-v0")

    def by_seed(dataset):
        resets = list(dataset.storage.get_episode_metadata(dataset.episode_indices))
        return {
            reset["seed"]: {**vars(episode), "id": None, "infos": None}
            for reset, episode in zip(resets, dataset, strict=True)
        }

    assert len(saved) == 3
    np.testing.assert_equal(by_seed(saved), by_seed(given))
    assert (saved.observation_space, saved.action_space) == (
        Reach.observation_space,
        Reach.action_space,
    )
    assert len(rig.curriculum(f"{name} again", Reach, witnesses=saved).demonstrations()) == 3


def test_a_round_makes_lessons_of_them(rig, name):
    dataset = record(*({"seed": seed} for seed in range(3)))
    curriculum = rig.curriculum(name, Reach, tasks=range(3), witnesses=dataset)
    report = curriculum.end_epoch("random", max_steps=2000)
    assert any(each.witness for each in [*report.accepted, *report.rejected])


def test_a_loss_is_named_and_stores_nothing_until_it_is_filtered_out(rig, name):
    losing = [{"seed": seed, "presses": [0] * 4} for seed in (6, 7)]
    dataset = record({"seed": 5}, *losing)
    cause = r'Episode 1 of the data set "reach/scripted-v0" \(seed 6\) does not win.*episode: 2\.'
    with pytest.raises(rigline.RiglineError, match=f"{cause}.*calls that a loss") as caught:
        rig.curriculum(name, Reach, witnesses=dataset)
    assert caught.value.code == "invalid_argument"
    with pytest.raises(rigline.RiglineError, match="There is no curriculum"):
        rig.curriculum(name)

    won = dataset.filter_episodes(lambda episode: episode.terminations[-1])
    curriculum = rig.curriculum(name, Reach, witnesses=won)
    with pytest.raises(rigline.RiglineError, match=cause):
        rig.curriculum(name, witnesses=dataset)
    assert [win.seed for win in curriculum.demonstrations()] == [5]


@pytest.mark.parametrize(
    ("reset", "arguments", "cause"),
    [
        ({"options": {"minari_autoseed": False}}, {}, "no seed for episode 1 of"),
        ({"seed": 1, "options": {"goal": [0.5, 0.5]}}, {}, "Episode 1.*seed gives.*options.*goal"),
        ({"seed": 1, "presses": [0, 0]}, {}, "Episode 1.*2 actions run out"),
        ({"seed": 1}, {"env_kwargs": {"speed": 0.5}}, "Episode 0.*rewards sum to 0, but to 1"),
        ({"seed": 1}, {"max_episode_steps": 1}, "Episode 0.*ended after 1 of its 2 actions"),
        ({"seed": 1_000_001}, {}, "Episode 1.*training task"),
        ({"seed": 1}, {"env": "cartpole"}, "Episode 0.*bad action at index 0"),
    ],
    ids=["no seed", "options", "cut short", "other dynamics", "time limit", "held out", "actions"],
)
def test_an_episode_that_cannot_be_used_is_named_with_the_cause(rig, name, reset, arguments, cause):
    dataset = record({"seed": 0}, reset)
    with pytest.raises(rigline.RiglineError, match=cause):
        rig.curriculum(name, **{"env": Reach, **arguments}, witnesses=dataset)


def test_a_recording_of_other_observations_says_so(rig, name):
    env = minari.DataCollector(gym.make("CartPole-v1"))
    env.reset(seed=0)
    env.step(0)
    with pytest.raises(rigline.RiglineError, match="do not fit those of gym:MountainCar-v0"):
        rig.curriculum(name, "gym:MountainCar-v0", witnesses=env.create_dataset("pole-v0"))


@pytest.mark.parametrize("data_format", FORMATS)
def test_saved_wins_replay_in_gymnasium_with_their_text(rig, name, data_format):
    env = "MiniGrid-Empty-5x5-v0"
    curriculum = rig.curriculum(name, f"gym:{env}", witnesses={4: [2, 2, 1, 2, 2]})
    save_dataset(curriculum.demonstrations(), "grid-v0", data_format=data_format)
    dataset = minari.load_dataset("grid-v0")
    [episode] = dataset
    original = gym.make(f"minigrid:{env}")
    seen = [original.reset(seed=4)[0], *(original.step(action)[0] for action in episode.actions)]
    np.testing.assert_equal(episode.observations["image"], [each["image"] for each in seen])
    assert list(episode.observations["mission"]) == [each["mission"] for each in seen]
    assert len(rig.curriculum(f"{name} 2", f"gym:{env}", witnesses=dataset).demonstrations()) == 1


class Camera(gym.Env):
    observation_space = spaces.Box(0, 255, (32, 32, 3), np.uint8)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.integers(256, size=(32, 32, 3), dtype=np.uint8), {}

    def step(self, action):
        return np.zeros((32, 32, 3), np.uint8), 0.0, False, False, {"success": bool(action)}


def test_images_are_lossless_and_a_win_before_the_end_is_truncated(rig, name):
    wrappers = [{"stage": {"actions": []}}]
    [win] = rig.curriculum(name, Camera, wrappers=wrappers, witnesses={0: [0, 1]}).demonstrations()
    save_dataset([win], "camera-v0")
    dataset = minari.load_dataset("camera-v0")
    [episode], [metadata] = dataset, dataset.storage.get_episode_metadata([0])
    np.testing.assert_equal(episode.observations[:-1], win.observations)
    assert (episode.terminations.tolist(), episode.truncations.tolist()) == ([0, 0], [0, 1])
    assert json.loads(metadata["rigline_wrappers"]) == wrappers


def test_a_named_task_is_read_from_the_reset_options(rig, name):
    moves = ["combine 13 - 4", "combine 3 * 9", "combine 27 - 3"]
    episode = minari.data_collector.EpisodeBuffer(
        options={"task": "3-3-4-13"},
        observations=["?"] * 4,
        actions=moves,
        rewards=[0, 0, 1],
        terminations=[False, False, True],
        truncations=[False] * 3,
    )
    text = spaces.Text(99)
    dataset = minari.create_dataset_from_buffers(
        "sums-v0", [episode], observation_space=text, action_space=text
    )
    wins = rig.curriculum(name, "game24", witnesses=dataset).demonstrations()
    assert [win.task for win in wins] == ["3-3-4-13"]
    with pytest.raises(rigline.RiglineError, match=r"cannot store the observation\.data"):
        save_dataset(wins, "sums-v1")


def test_a_mistake_in_saving_loses_nothing_and_leaves_nothing(rig, name, folder):
    wins = rig.curriculum(name, Reach, witnesses=record({"seed": 0}, {"seed": 1})).demonstrations()
    for demonstrations, dataset_id, cause in [
        (wins[:1], "reach/scripted-v0", "already"),
        (wins, "no version", "must be like"),
        (wins, "../outside-v0", "must be like"),
        ([], "wins-v0", "no demonstrations"),
        (rig, "wins-v0", "Expected curriculum.demonstrations"),
    ]:
        with pytest.raises(rigline.RiglineError, match=cause):
            save_dataset(demonstrations, dataset_id)
    with pytest.raises(ValueError, match="floppy"):
        save_dataset(wins, "wins-v0", data_format="floppy")
    assert not (folder / "wins-v0").exists()
    assert len(minari.load_dataset("reach/scripted-v0")) == 2


def test_the_manuals_example_runs(run_page):
    run_page("docs/training.md")
