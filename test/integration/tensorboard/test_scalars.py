"""Writes scalars from a real server's results, and reads them back as TensorBoard does."""

import gymnasium
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rigline
from rigline.tensorboard import Writer


@pytest.fixture(scope="module")
def server():
    with rigline.serve() as client:
        yield client


def scalars_in(folder):
    events = EventAccumulator(str(folder)).Reload()
    return {
        tag: [(point.step, point.value) for point in events.Scalars(tag)]
        for tag in events.Tags()["scalars"]
    }


def near(*points):
    return [(step, pytest.approx(value)) for step, value in points]


def lean(observations):
    return (observations[:, 2] > 0).astype(int)


def test_a_curriculums_rounds_are_written_once_each_and_before_closing(server, tmp_path):
    curriculum = server.curriculum(
        "poles", env="cartpole", success={"return_at_least": 40}, tasks_per_round=2
    )
    with Writer(tmp_path) as writer:
        first = curriculum.end_epoch(lean, max_steps=30_000)
        writer.add_curriculum(curriculum)
        curriculum.rollback(0)
        second = curriculum.end_epoch(lean, max_steps=30_000)
        writer.add_curriculum(curriculum)
        found = scalars_in(tmp_path)
    assert 0 < first.held_out.success_rate < 1
    assert found["rigline/held_out_success_rate"] == near(
        (1, first.held_out.success_rate), (3, second.held_out.success_rate)
    )
    assert found["rigline/held_out_success_rate_low"][:1] == near((1, first.held_out.interval[0]))
    assert found["rigline/rigger_steps"] == [(1, first.steps), (3, first.steps + second.steps)]

    with Writer(tmp_path / "by steps") as writer:
        writer.add_report(second, step=2**40)
    assert scalars_in(tmp_path / "by steps")["rigline/accepted"] == [(2**40, len(second.accepted))]


class Broken(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        raise OSError("the simulator is down")


def test_faults_count_as_losses_and_are_written_beside_the_rate(server, tmp_path):
    sound = server.evaluate("cartpole", lean, seeds=range(8), success={"return_at_least": 40})
    with pytest.warns(rigline.FaultWarning):
        broken = server.evaluate(lambda: Broken(), lambda seen: seen, seeds=range(3))
    with Writer(tmp_path) as writer:
        writer.add_evaluation("test", sound, 10)
        writer.add_evaluation("test", broken, 20)
    found = scalars_in(tmp_path)
    assert found["rigline/test/success_rate"] == near((10, sound.success_rate), (20, 0))
    assert found["rigline/test/faults"] == [(10, 0), (20, 3)]


def test_an_experiment_is_drawn_by_train_tasks_seen(server, tmp_path):
    result = server.experiment(
        "cartpole",
        success={"return_at_least": 20},
        agent="random",
        splits={"train": "0-5", "val": "100-104", "test": "200-209"},
        batch_size=3,
    )
    with Writer(tmp_path) as writer:
        writer.add_experiment(result)
    before, after = result.runs["main"].metrics["snapshots"]["id_test"]
    assert scalars_in(tmp_path)["rigline/main/id_test/success_rate"] == near(
        (0, before["success_rate"]), (6, after["success_rate"])
    )


def test_mistakes_are_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(rigline.RiglineError, match="Cannot write in"):
        Writer(tmp_path / "file")
    with Writer(tmp_path) as writer, pytest.raises(rigline.RiglineError, match=r"rigline\.Report"):
        writer.add_report(None)


def test_the_manuals_example_runs(run_page):
    run_page("docs/inspecting.md")
