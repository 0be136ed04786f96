"""Action masks: how they travel, who obeys them, and which are refused."""

from functools import partial

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from member_envs import Fixed, MethodLock
from onnx import helper
from support import hook, linear_model, onnx_model, refused, stage

from rigline import wrappers as w

LOCKS = ["py:member_envs:MethodLock", "py:member_envs:InfoLock"]
LOCK = LOCKS[0]


def masks_at(observations):
    lock = MethodLock()
    masks = []
    for (lock.position,) in observations.astype(int):
        masks.append(lock.mask())
    return np.array(masks)


@pytest.mark.parametrize("env", LOCKS)
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_masks_fit_the_observations_and_cost_no_request(rig, env, mode):
    wrappers = [w.stage([0, 1, 2, 3, 4], seed=0), w.transient_failure(0.3)]
    random, blocked, ended = np.random.default_rng(0), 0, 0
    with rig.make_vec(env, 3, wrappers=wrappers, autoreset_mode=mode, max_episode_steps=4) as envs:
        observations, _ = envs.reset()
        for _ in range(40):
            requests = envs._lanes.stream._last_id
            masks = np.array(envs.call("action_masks"))
            assert envs.has_attr("action_masks") and envs._lanes.stream._last_id == requests
            assert masks.dtype == bool and (masks == masks_at(observations)).all()
            actions = [random.choice(np.flatnonzero(mask)) for mask in masks]
            observations, _, terminated, truncated, infos = envs.step(actions)
            if "Info" in env:
                assert (infos["action_mask"] == masks_at(observations)).all()
            blocked += "blocked" in infos.get("rigline", {})
            ended += (terminated | truncated).sum()
            assert "fault" not in infos.get("rigline", {})
        assert blocked and ended and envs.skipped_steps


def test_masks_follow_partial_steps_and_changes(rig):
    with rig.make_vec(LOCK, 3) as envs:
        envs.reset(seed=0)
        envs.send([0], lanes=[1])
        envs.recv()
        envs.set_attr("position", 4, lanes=[2])
        assert (envs.call("action_masks") == masks_at(np.array([[0], [1], [4]]))).all()
        envs.reset(options={"reset_mask": np.array([False, True, False])})
        assert (envs.call_lanes([2, 1], "action_masks") == masks_at(np.array([[4], [0]]))).all()


def test_a_mask_follows_remapped_actions_and_a_chains_leg(rig):
    with rig.make(LOCK, wrappers=[w.remap_actions([(0, 1), (1, 0)])]) as env:
        env.reset(seed=0)
        assert np.flatnonzero(env.action_masks()).tolist() == [1, 2]
    chain = w.chain([w.leg(LOCK, wrappers=[stage(0, 1, 2)])])
    with rig.make(LOCK, env_kwargs={"length": 1}, wrappers=[chain]) as env:
        env.reset(seed=0)
        env.step(0)
        assert np.flatnonzero(env.action_masks()).tolist() == [3, 5]


def test_an_environment_without_masks_has_none(rig):
    seen = []

    def policy(observations, action_masks):
        seen.append(action_masks)
        return np.zeros(len(observations), int)

    rig.evaluate("cartpole", policy, episodes=1)
    assert seen and set(seen) == {None}
    with rig.make_vec("py:member_envs:Track", 1) as envs:
        envs.reset()
        with pytest.raises(AttributeError, match="action_masks"):
            envs.call("action_masks")
    with rig.make(partial(Fixed, Box(0, 1, (2,)), "not a mask")) as env:
        env.reset()
        assert env.action_masks() is None


class Careful:
    def act(self, observations, lanes, episode_starts, action_masks):
        assert (action_masks == masks_at(observations)).all()
        return observations[:, 0].astype(int) % 6


@pytest.mark.parametrize("env", LOCKS)
def test_random_play_noise_and_python_policies_obey_masks(rig, env):
    evaluate = partial(rig.evaluate, env, episodes=20, max_episode_steps=12)
    assert evaluate("random").faults == 0
    assert evaluate("random", wrappers=[w.sticky_actions(0.5)]).faults == 0
    assert evaluate(Careful()).success_rate == 1
    noisy = evaluate(Careful(), action_noise=0.5)
    assert noisy.faults == 0 and noisy.success_rate < 1
    assert evaluate(lambda _, action_masks: action_masks.argmax(axis=1)).faults == 0


@pytest.mark.parametrize("deterministic", [False, True])
def test_an_onnx_model_samples_within_the_mask(rig, deterministic):
    model = linear_model(np.zeros((1, 6)), [0, 0, 0, 0, 0, 30])
    options = {"episodes": 20, "max_episode_steps": 12, "deterministic": deterministic}
    assert rig.evaluate(LOCK, model, **options).faults == 0
    bits = partial(Fixed, MultiBinary(2), [0, 1, 1, 0], [[1, 0]])
    model = linear_model(np.zeros((1, 2)), [-30, 30])
    assert rig.evaluate(bits, model, **options).success_rate == 1


def test_an_onnx_model_may_take_the_mask(rig):
    # Nothing masks an output that is already the action, so only the input can explain a win.
    nodes = [helper.make_node("ArgMax", ["action_mask"], ["actions"], axis=1, keepdims=0)]
    model = onnx_model(nodes, {"obs": ["N", 1], "action_mask": ["N", 6]}, {"actions": ["N"]})
    evaluate = partial(rig.evaluate, policy=model, episodes=2, max_episode_steps=4)
    assert evaluate(LOCK, env_kwargs={"length": 4}).success_rate == 1
    assert evaluate(partial(Fixed, Discrete(6), None, [0])).success_rate == 1


def test_a_round_plays_no_masked_action(rig, name, tmp_path):
    kwargs = {"length": 14, "log": str(log := tmp_path / "masked")}
    curriculum = rig.curriculum(name, LOCK, env_kwargs=kwargs, max_episode_steps=40)
    curriculum.end_epoch("random", max_steps=8000)
    assert curriculum.demonstrations() and curriculum.lessons
    assert not log.exists()


@pytest.mark.parametrize(
    ("space", "mask", "allowed"),
    [
        (Discrete(3, start=-1), [0, 0, 1], [1]),
        (MultiDiscrete([2, 3]), [True, False, False, True, True], [[0, 1], [0, 2]]),
        (MultiDiscrete([2, 3]), (np.array([0, 1]), np.array([1, 0, 0])), [[1, 0]]),
        (MultiBinary(2), [0, 1, 1, 1], [[1, 0], [1, 1]]),
        (MultiBinary(2), np.array([0, 2], np.int8), [[0, 0], [0, 1]]),
    ],
)
def test_each_form_of_mask_is_obeyed(rig, space, mask, allowed):
    assert rig.evaluate(partial(Fixed, space, mask, allowed), "random").success_rate == 1


@pytest.mark.parametrize(
    ("space", "mask", "problem"),
    [
        (Discrete(3), [1, 1], r"action_masks\(\) has the shape \(2,\), but Discrete\(3\) needs"),
        (Discrete(2), [False, False], "allows no action"),
        (Discrete(2), [0, -np.inf], "must hold bools"),
        (MultiDiscrete([2, 2]), [1, 1, 0, 0], "no action for element 1"),
        (MultiDiscrete([2, 2]), ([1, 1], [1]), "has the shape"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*cannot test whether")
def test_a_bad_mask_is_an_error_that_names_the_cause(rig, space, mask, problem):
    with rig.make(partial(Fixed, space, mask)) as env, refused("fault", problem):
        env.reset()


@pytest.mark.parametrize(
    "wrapper",
    [hook("observation_noise", std=1), hook("mask_observation"), w.delay_observation(1)],
)
def test_hooks_leave_masks_and_goals_alone(rig, wrapper):
    with rig.make("py:member_envs:Goals", wrappers=[wrapper]) as env:
        env.reset(seed=0)
        observation = env.step(0)[0]
    assert [key for key, values in observation.items() if (values != 2).any()] == ["observation"]


def test_a_hook_changes_a_goal_that_it_names(rig):
    with rig.make("py:member_envs:Goals", wrappers=[w.mask_observation(key="desired_goal")]) as env:
        assert not env.reset(seed=0)[0]["desired_goal"].any()


def test_a_trainer_that_ignores_the_mask_gets_lessons_without_its_penalties(rig):
    curriculum = rig.curriculum("taxi", "gym:Taxi-v4", success="terminated", tasks_per_round=1)
    with curriculum.make_vec(4) as envs:
        envs.reset(seed=0)
        envs.action_space.seed(0)
        for _ in range(260):
            envs.step(envs.action_space.sample())
        report = curriculum.end_epoch("random", max_steps=30_000)
    assert "usually penalised (4, 5)" in str(report.diagnosis)
