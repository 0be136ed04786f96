"""Real RLlib, and plain Ray tasks, on two local nodes."""

import pickle
import time
from pathlib import Path

import psutil
import pytest
import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

import rigline
import rigline.ray
import rigline.rllib


def limit(steps):
    return [{"wrappers": [{"contract": {"use": "max_steps", "steps": steps}}]}]


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return result


def servers():
    """The Rigline servers that this test's own Ray nodes run."""
    found = []
    for process in psutil.Process().children(recursive=True):
        try:
            if "--with-parent" in process.cmdline():
                found.append(process)
        except psutil.Error:
            pass
    return found


@pytest.mark.parametrize("loses_node", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_rllib_trains_across_an_epoch_swap_and_the_loss_of_a_node(nodes, loses_node):
    with rigline.ray.start() as cluster:
        lead = cluster.lead()
        curriculum = cluster.connect().curriculum(
            "poles", env="cartpole", success={"return_at_least": 30}, tasks_per_round=8
        )
        algorithm = (
            PPOConfig()
            .environment(rigline.rllib.register_env(curriculum))
            .env_runners(
                num_env_runners=2,
                num_envs_per_env_runner=4,
                gym_env_vectorize_mode="vector_entry_point",
                sample_timeout_s=120,
            )
            .callbacks(rigline.rllib.curriculum_callback(curriculum, 10**9, max_steps=60_000))
            .fault_tolerance(env_runner_health_probe_timeout_s=30, env_runner_restore_timeout_s=600)
            .rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[16]))
            .training(train_batch_size_per_learner=256, num_epochs=1)
            .debugging(seed=0)
            .build_algo()
        )
        runners = algorithm.env_runner_group

        def on_runners(read):
            return runners.foreach_env_runner(read, local_env_runner=False)

        def seen_by_runners():
            """Each runner's node, and the epochs of the episodes that it plays next."""

            def look(runner):
                episodes = runner.sample(num_episodes=2)
                epochs = {int(each.get_infos(0)["rigline"]["epoch"]) for each in episodes}
                return ray.get_runtime_context().get_node_id(), epochs

            return dict(on_runners(look))

        def weights():
            return next(iter(algorithm.get_weights()["default_policy"].values())).tolist()

        try:
            # The callback's round ran on the first iteration's episodes, and both nodes shared it.
            result = algorithm.train()
            assert result["rigline"]["epoch"] == 1
            assert result["env_runners"]["rigline"]["oldest_epoch"] == 0
            assert 0 <= result["env_runners"]["rigline"]["success_rate"] <= 1
            followers = lead.followers()
            assert len(followers) == 2
            assert all(each.episodes > 0 and each.rollouts > 0 for each in followers), followers

            assert curriculum.set(limit(7)) == 2
            before = seen_by_runners()
            assert list(before.values()) == [{2}, {2}]
            assert algorithm.train()["env_runners"]["rigline"]["oldest_epoch"] == 2
            if not loses_node:
                return

            nodes.lose_second()
            until(lambda: len(lead.followers()) == 1)
            assert curriculum.set(limit(5)) == 3
            trained = weights()
            until(lambda: algorithm.train() and weights() != trained)
            assert runners.num_healthy_remote_env_runners() == 1

            nodes.replace_second()
            until(lambda: algorithm.train() and runners.num_healthy_remote_env_runners() == 2, 600)
            after = seen_by_runners()
            assert list(after.values()) == [{3}, {3}]
            assert len(after.keys() - before.keys()) == 1
            assert algorithm.train()["env_runners"]["rigline"]["oldest_epoch"] == 3
            until(lambda: [each.episodes > 0 for each in lead.followers()] == [True, True])
        finally:
            algorithm.stop()


def test_a_killed_lead_comes_back_and_no_token_is_on_show(nodes):
    with rigline.ray.start() as cluster:
        curriculum = cluster.connect().curriculum("poles", env="cartpole")
        curriculum.set(limit(3))
        env = pickle.loads(pickle.dumps(curriculum)).make()

        token = curriculum._transport.token
        assert token.encode() not in pickle.dumps((cluster, curriculum))
        ours = servers()
        assert len(ours) == 2
        for server in ours:
            command = server.cmdline()
            assert token not in " ".join([*command, *server.environ().values()])
            assert not Path(command[command.index("--token-file") + 1]).exists()
        with pytest.raises(rigline.RiglineError, match="needs a token"):
            rigline.connect(cluster.lead().address)

        next(server for server in ours if "--follow" not in server.cmdline()).kill()
        assert env.reset()[1]["rigline"]["epoch"] == 1

        def swaps():
            try:
                return curriculum.rollback(0)
            except rigline.RiglineError as error:
                assert error.code == "unavailable"

        assert until(swaps) == env.reset()[1]["rigline"]["epoch"] == 2
    until(lambda: not servers())
    with pytest.raises(rigline.RiglineError, match=r"cluster has ended|could not run"):
        cluster.connect()


def test_a_server_that_cannot_start_gives_its_cause(nodes, tmp_path):
    with pytest.raises(rigline.RiglineError, match=r"missing\.yaml"):
        rigline.ray.start(config=tmp_path / "missing.yaml")
    with pytest.raises(rigline.RiglineError, match="envs must be a list of ids"):
        rigline.ray.start(envs=lambda: None)


def test_the_recipe_runs(nodes, run_recipe, tmp_path):
    sizes = "--iterations", 2, "--batch", 256, "--round-steps", 5000, "--runners", 0
    assert "'epoch': 1" in run_recipe("rllib_ppo.py", "--address", nodes.cluster.address, *sizes)
    assert (tmp_path / "policy.onnx").stat().st_size > 0
