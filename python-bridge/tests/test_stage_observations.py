"""A trainer that asks gets the observations that a Stage replayed."""

import gymnasium as gym
import numpy as np
import pytest
from support import CORRIDOR, assert_same, hook, public_server, refused, stage

import rigline
from rigline.environment import AgentEnvironment, Reset, Step

ACTIONS = [1, 0] * 4


def played(rig, env, actions, seed, **options):
    """The observation before each action, with no Stage."""
    with rig.make(env, **options) as plain:
        return np.array([plain.reset(seed=seed)[0], *(plain.step(a)[0] for a in actions[:-1])])


def test_they_are_the_same_whether_the_stage_is_replayed_or_restored(rig):
    env = "gym:CartPole-v1"
    expected = [played(rig, env, ACTIONS, seed) for seed in (3, 4)]
    with rig.make_vec(env, 2, wrappers=[stage(*ACTIONS)], stage_observations=True) as envs:
        for _ in range(6):
            before = envs.replayed_steps
            replayed = envs.reset(seed=3)[1]["rigline"]["stage_observations"]
            assert_same(list(replayed), expected)
        # Each lane played only the last action, after a restore.
        assert envs.replayed_steps - before == 2


class Diary(AgentEnvironment):
    def reset(self, seed, task, options):
        self.text = "Diary:"
        return Reset(self.text)

    def step(self, action):
        self.text += action
        return Step(self.text)

    def snapshot(self):
        return self.text

    def restore(self, snapshot):
        self.text = snapshot


def test_text_comes_too_from_an_environment_with_its_own_snapshots(rig):
    with rig.make(Diary, wrappers=[stage(*"abc")], stage_observations=True) as env:
        for _ in range(6):
            replayed = env.reset(seed=0)[1]["rigline"]["stage_observations"]
            assert replayed["text"] == ("Diary:", "Diary:a", "Diary:ab")
        assert env.skipped_steps > 0


def test_a_number_keeps_the_last_of_all_the_stages(rig):
    wrappers = [stage(1, 1), hook("step_penalty", penalty=0.1), stage(1, 1)]
    with rig.make(CORRIDOR, wrappers=wrappers, stage_observations=3) as env:
        for _ in range(5):
            observation, info = env.reset(seed=0)
            assert info["rigline"]["stage_observations"].tolist() == [[1], [2], [3]]
            assert observation.tolist() == [4]
    with refused("invalid_argument", "stage_observations"):
        rig.make(CORRIDOR, stage_observations=-1)


def test_only_those_who_ask_get_them_and_only_after_a_stage(rig):
    for options in ({"wrappers": [stage(1, 1)]}, {"stage_observations": True}):
        with rig.make(CORRIDOR, **options) as env:
            assert "stage_observations" not in env.reset(seed=0)[1]["rigline"]


class Cue(gym.Env):
    """Shows a cue only at the reset. The cue ignores the seed."""

    observation_space = gym.spaces.Dict({"cue": gym.spaces.Box(0, 1, (1,))})
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.cue = np.random.default_rng().random(1, np.float32)
        return {"cue": self.cue}, {}

    def step(self, action):
        return {"cue": np.zeros(1, np.float32)}, 0.0, False, False, {"cue": self.cue}


@pytest.mark.filterwarnings("ignore:.*does not replay from its seed")
def test_an_environment_that_ignores_its_seed_never_gets_another_episodes_observations(rig):
    with rig.make(Cue, wrappers=[stage(*ACTIONS)], stage_observations=True) as env:
        for _ in range(6):
            _, info = env.reset(seed=0)
            assert info["rigline"]["stage_observations"]["cue"][0] == info["cue"]


class ChosenCue(Cue):
    def __init__(self, level=1.0):
        self.level = level

    def reset(self, *, seed=None, options=None):
        self.cue = np.float32([self.level])
        return {"cue": self.cue}, {}


def test_they_follow_a_change_to_the_environment(rig):
    with rig.make_vec(ChosenCue, 2, wrappers=[stage(*ACTIONS)], stage_observations=True) as envs:
        for levels in ([1.0, 1.0], [0.5, 0.25]):
            for _ in range(5):
                replayed = envs.reset(seed=[0, 0])[1]["rigline"]["stage_observations"]
                assert [each["cue"][0, 0] for each in replayed] == levels
            assert envs.skipped_steps > 0
            envs.set_attr("level", [0.5, 0.25])


def test_they_follow_a_lessons_parameters(rig, name):
    parameters = {"level": rigline.Range(0.25, 1.0, via="kwargs")}
    curriculum = rig.curriculum(name, ChosenCue, parameters=parameters)
    lesson = {"wrappers": [stage(*ACTIONS)], "seeds": [0]}
    curriculum.set([{**lesson, "parameters": {"level": level}} for level in (0.25, 0.5)])
    with curriculum.make(stage_observations=True) as env:
        for seed in range(16):
            facts = env.reset(seed=seed)[1]["rigline"]
            assert facts["stage_observations"]["cue"][0] == facts["parameters"]["level"]
        assert env.skipped_steps > 0


def test_outer_hooks_apply_to_them_and_the_episode_stays_the_same(rig, name):
    code = "export const onObservation = (o, ctx) => [o[0] + 1 + ctx.random()]"
    curriculum = rig.curriculum(name, CORRIDOR)
    curriculum.set([{"wrappers": [stage(1, 1), {"contract": {"code": code}}], "seeds": [0]}])
    with curriculum.make(stage_observations=True) as asking, curriculum.make() as plain:
        for seed in range(5):
            observation, info = asking.reset(seed=seed)
            replayed = info["rigline"].pop("stage_observations")
            assert np.floor(replayed).tolist() == [[1], [2]]
            assert_same((observation, info), plain.reset(seed=seed))
            assert_same(asking.step(1), plain.step(1))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_they_come_with_an_autoreset_and_through_recv(rig, mode):
    options = {"wrappers": [stage(1, 1, 1, 1)], "autoreset_mode": mode}
    with rig.make_vec(CORRIDOR, 2, stage_observations=True, **options) as envs:
        envs.reset(seed=0)
        for _ in range(2 if mode == "NextStep" else 1):
            envs.send([0, 1], apart=True)
            facts = envs.recv(at_least=2)[-1].get("rigline")
    assert facts["_stage_observations"].tolist() == [False, True]
    assert facts["stage_observations"][0] is None
    assert facts["stage_observations"][1].tolist() == [[0], [1], [2], [3]]


def test_more_than_a_message_holds_is_refused(tmp_path):
    (tmp_path / "config.yaml").write_text("limits: {message_mb: 1}")
    with (
        public_server("--config", tmp_path / "config.yaml") as address,
        rigline.connect(address) as rig,
    ):
        options = {"num_envs": 8192, "wrappers": [stage(*ACTIONS)]}
        with (
            rig.make_vec("cartpole", stage_observations=True, **options) as envs,
            refused("stage_refused", "limits.message_mb.*stage_observations=6"),
        ):
            envs.reset(seed=0)
