"""ONNX and Python policies, served and evaluated."""

import dataclasses
import threading

import numpy as np
import pytest
from envs import Nested
from support import CORRIDOR, assert_same, go_right, linear_model, refused, stage

import rigline

# Pushes the cart towards the side that the pole is falling to.
BALANCER = linear_model([[0, 0.1], [0, 0.5], [0, 10], [0, 2]], [0, 0])
COIN = linear_model([[0, 0]], [0, 0])


def balance(observations):
    return (observations @ np.array([0.1, 0.5, 10, 2], np.float32) > 0).astype(int)


def test_an_evaluation_has_the_figures_of_its_episodes(rig):
    result = rig.evaluate(CORRIDOR, go_right, seeds=range(10), episodes=2, wrappers=[stage(1, 1)])
    assert (result.episodes, result.successes, result.faults) == (20, 20, 0)
    assert (result.success_rate, result.mean_steps, result.mean_return) == (1, 3, 1)
    assert (result.steps, result.replayed_steps) == (60, 40)
    assert 0.6 < result.interval[0] < result.interval[1] == pytest.approx(1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.faults = 1


def test_an_environment_with_no_verdict_has_no_success_rate(rig):
    result = rig.evaluate("gym:Pendulum-v1", "random", seeds=[0])
    assert (result.success_rate, result.interval, result.mean_steps) == (None, None, 200)


def test_a_model_scores_the_same_as_bytes_path_object_and_python(rig, tmp_path):
    path = tmp_path / "balancer.onnx"
    path.write_bytes(BALANCER)
    results = [
        rig.evaluate("cartpole", policy, seeds=range(5), deterministic=True)
        for policy in (BALANCER, path, str(path), rig.policy(path), balance)
    ]
    assert {(result.success_rate, result.mean_steps) for result in results} == {(1, 500)}


@pytest.mark.parametrize("policy", [COIN, "random"], ids=["onnx", "random"])
def test_sampling_follows_the_seed(rig, policy):
    first, again, other = (
        rig.evaluate(CORRIDOR, policy, seeds=range(8), seed=seed).steps for seed in (1, 1, 2)
    )
    assert first == again != other


def test_action_noise_disturbs_a_policy(rig):
    assert rig.evaluate(CORRIDOR, go_right, seeds=range(20), action_noise=0.5).mean_steps > 5


def test_a_served_model_acts_on_a_batch(rig):
    observations = np.random.default_rng(0).normal(size=(100, 4))
    actions = rig.policy(BALANCER).act(observations, deterministic=True)
    assert actions.tolist() == balance(observations).tolist()
    coin, zeros = rig.policy(COIN), np.zeros((200, 1))
    assert_same(coin.act(zeros, seed=3), coin.act(zeros, seed=3))
    assert 0.3 < coin.act(zeros, seed=3).mean() < 0.7


def test_a_model_takes_the_keys_that_it_names_and_ignores_the_rest(rig):
    model = rig.policy(linear_model(np.eye(3), [0, 0, 0], "inner.z", outputs=["action"]))
    with rig.make_vec(Nested, 4) as envs:
        observations, _ = envs.reset(seed=0)
    assert model.act(observations).tolist() == observations["inner"]["z"].tolist()


def test_a_model_that_the_server_forgot_is_uploaded_again(rig):
    model = rig.policy(BALANCER)

    def crowd_it_out(offset):
        for bias in range(offset, offset + 40):
            rig.policy(linear_model([[0, 0]], [0, bias]))

    crowd_it_out(0)
    assert model.act([[0, 0, 1, 0]], deterministic=True).tolist() == [1]
    crowd_it_out(100)
    assert rig.evaluate("cartpole", model, seeds=[0], deterministic=True).success_rate == 1


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (linear_model(np.zeros((3, 2)), [0, 0]), "(?s)3.*4|4.*3"),
        (linear_model(np.zeros((4, 5)), np.zeros(5)), "(?s)5.*2|2.*5"),
        (linear_model(np.zeros((4, 2)), [0, 0], outputs=["scores", "value"]), "logits"),
        (b"not a model", "ONNX"),
        ("missing.onnx", "no ONNX file 'missing.onnx'"),
        (None, "callable"),
    ],
    ids=["input", "output", "output name", "not onnx", "missing", "none"],
)
def test_a_policy_that_does_not_fit_is_refused(rig, policy, cause):
    with refused("invalid_policy", cause):
        rig.evaluate("cartpole", policy)


def test_act_refuses_what_is_not_a_batch(rig):
    with refused("invalid_argument", "first axis"):
        rig.policy(COIN).act({"a": np.zeros((2, 1)), "b": np.zeros((3, 1))})


def test_a_python_policy_gets_batches_as_a_vector_environment_gives_them(rig):
    seen = []

    def policy(observations):
        seen.append((observations, threading.current_thread()))
        return np.zeros(len(observations["image"]), int)

    env = "gym:MiniGrid-Empty-5x5-v0"
    rig.evaluate(env, policy, seeds=[0], max_episode_steps=1)
    with rig.make_vec(env) as envs:
        assert_same(seen[0][0], envs.reset(seed=0)[0])
    assert seen[0][1] is threading.current_thread()


def test_a_stateful_policy_is_told_its_lanes_and_when_episodes_start(rig):
    class Counter:
        def __init__(self):
            self.steps, self.starts = {}, 0

        def act(self, observations, lanes, episode_starts):
            for position, lane, start in zip(observations, lanes, episode_starts, strict=True):
                self.steps[lane] = 0 if start else self.steps[lane] + 1
                assert self.steps[lane] == position[0]
            self.starts += episode_starts.sum()
            return go_right(observations)

    counter = Counter()
    assert rig.evaluate(CORRIDOR, counter, seeds=range(150)).success_rate == 1
    assert counter.starts == 150


@pytest.mark.parametrize(
    "error", [ValueError("mine"), KeyboardInterrupt(), rigline.RiglineError("not_found", "mine")]
)
def test_a_python_policys_exception_is_raised_again_unchanged(rig, error):
    def policy(observations):
        raise error

    with pytest.raises(type(error)) as caught:
        rig.evaluate(CORRIDOR, policy)
    assert caught.value is error
    assert rig.evaluate(CORRIDOR, go_right, seeds=[0]).success_rate == 1


@pytest.mark.parametrize("policy", [lambda o: 1, lambda o: None, lambda o: go_right(o) * 7])
def test_a_python_policys_invalid_actions_are_an_error_and_not_a_score(rig, policy):
    with refused("invalid_action"):
        rig.evaluate(CORRIDOR, policy, seeds=range(3))
