"""The policies that the rigger is given act as RLlib's own runner does."""

import gymnasium
import numpy as np
import pytest
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.connectors.env_to_module import FlattenObservations, MeanStdFilter
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

import rigline
import rigline.rllib


@pytest.fixture(scope="module")
def rig(nodes):
    with rigline.serve() as client:
        yield client


def build(rig, env, config=None, connector=None, **model):
    return (
        (config or PPOConfig().training(train_batch_size_per_learner=128, num_epochs=1))
        .environment(rigline.rllib.register_env(rig, env, max_episode_steps=12))
        .env_runners(
            num_env_runners=0,
            gym_env_vectorize_mode="vector_entry_point",
            env_to_module_connector=connector and (lambda *_: connector()),
        )
        .rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[8], **model))
        .debugging(seed=0)
        .build_algo()
    )


def greedy_episode(algorithm):
    """What the environment gave RLlib's runner, and the actions that it got back."""
    env = algorithm.env_runner.env.env
    observations, actions, reset, step = [], [], env.reset, env.step

    def resetting(**options):
        observations.append((result := reset(**options))[0])
        return result

    def stepping(action):
        actions.append(action)
        observations.append((result := step(action))[0])
        return result

    env.reset, env.step = resetting, stepping
    algorithm.env_runner.sample(num_episodes=1, explore=False)
    return observations[:-1], np.concatenate(actions)


@pytest.mark.parametrize("env", ["gym:CartPole-v1", "gym:Pendulum-v1"])
def test_the_exported_model_acts_as_the_runner_does(rig, env):
    algorithm = build(rig, env)
    algorithm.train()
    model = rig.policy(rigline.rllib.export_onnx(algorithm))
    observations, actions = greedy_episode(algorithm)
    served = model.act(np.concatenate(observations), deterministic=True)
    np.testing.assert_allclose(served, actions, atol=1e-5)

    # Its samples spread as the runner's do, after RLlib's stretching and clipping.
    same = np.repeat(observations[0], 2000, axis=0)
    own = rigline.rllib.as_policy(algorithm).act(same, np.arange(2000), np.ones(2000, bool))
    assert np.std(model.act(same, seed=0)) == pytest.approx(np.std(own), rel=0.1)
    algorithm.stop()


@pytest.mark.parametrize(
    ("env", "options", "obstacle"),
    [
        ("gym:Pendulum-v1", {"connector": MeanStdFilter}, "MeanStdFilter"),
        ("gym:Pendulum-v1", {"use_lstm": True, "lstm_cell_size": 4}, "keeps a state"),
        ("gym:FrozenLake-v1", {"connector": FlattenObservations}, "FlattenObservations"),
        ("gym:CartPole-v1", {"config": DQNConfig()}, "Use as_policy"),
    ],
)
def test_what_cannot_be_exported_plays_in_process(rig, env, options, obstacle):
    algorithm = build(rig, env, **options)
    algorithm.env_runner.sample(num_timesteps=30)
    with pytest.raises(rigline.RiglineError, match=obstacle):
        rigline.rllib.export_onnx(algorithm)
    assert rig.evaluate(env, rigline.rllib.as_policy(algorithm), seeds=[0, 1]).episodes == 2

    policy = rigline.rllib.as_policy(algorithm, deterministic=True)
    observations, actions = greedy_episode(algorithm)
    lane = np.array([3])
    played = [policy.act(each, lane, np.array([n == 0])) for n, each in enumerate(observations)]
    np.testing.assert_allclose(np.concatenate(played), actions, atol=1e-5)
    algorithm.stop()


def test_runners_with_consecutive_seeds_share_no_task(rig):
    from ray.tune.registry import ENV_CREATOR, _global_registry

    name = rigline.rllib.register_env(rig.curriculum("poles", env="cartpole"))
    envs = _global_registry.get(ENV_CREATOR, name)({"num_envs": 4})
    assert isinstance(envs, gymnasium.vector.VectorEnv)
    seeds = [envs.reset(seed=seed)[1]["rigline"]["seed"] for seed in (1, 2)]
    assert len(set(np.concatenate(seeds))) == 8
