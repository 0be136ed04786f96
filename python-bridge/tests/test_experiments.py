"""Experiments whose agent or updater is in Python."""

import runpy
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import ROOT, linear_model, public_server, refused

import rigline

SMALL = {
    "success": {"return_at_least": 20},
    "splits": {"train": range(4), "val": range(10, 14), "test": range(1_000_000, 1_000_008)},
    "batch_size": 2,
}


def agent(state):
    """Keeps the pole up for over 20 steps if its state says so."""
    if state.get("mode") == b"broken":
        raise ValueError("cannot load")
    if state.get("mode") == b"balance":
        return lambda seen: (seen[:, 2] > 0).astype(int)
    return lambda seen: np.ones(len(seen), int)


def balance(request):
    return {"mode": "balance"}


def rows_of(run, mode):
    return [row for row in run.records if row["mode"] == mode]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    tokens = tmp_path_factory.mktemp("tokens") / "tokens.txt"
    tokens.write_text("evaluator judge-token\ntrainer learner-token\n")
    with (
        public_server("--token-file", tokens) as address,
        rigline.connect(address, "judge-token") as evaluator,
        rigline.connect(address, "learner-token") as trainer,
    ):
        yield evaluator, trainer


def test_ppo_gains_on_held_out_seeds_and_its_control_does_not(rig, tmp_path):
    copy = shutil.copy(ROOT / "examples/experiments/numpy_ppo.py", tmp_path)
    result = runpy.run_path(copy)["run"](rig)
    assert result.runs["ppo"].verdict["label"] == "beneficial"
    assert result.runs["ppo"].verdict["interval"][0] > 0.3
    assert result.runs["control"].verdict["difference"] == 0
    assert list(result.runs["ppo"].state) == ["weights.npy"]
    assert "<svg" in result.save_report(tmp_path).read_text()


def test_an_updater_plays_only_train_tasks_and_reports_its_cost(rig):
    tried = []

    def updater(request):
        ids = [one.task_id for one in request.trajectories]
        tried.extend(one.success for one in request.play({"mode": "balance"}, ids))
        with refused("not_allowed", "only train tasks"):
            request.play({}, ["seed-1000000"])
        usage = {"input_tokens": 100, "cache_tokens": 80, "output_tokens": 10, "cost_usd": 0.5}
        return rigline.Update({"mode": "balance"}, {"index": request.index}, **usage)

    run = rig.experiment("cartpole", agent=agent, updater=updater, **SMALL).runs["main"]
    assert tried == [True] * 4
    assert (run.verdict["label"], run.verdict["difference"]) == ("beneficial", 1)
    assert run.metrics["spend"]["updates"].items() >= {"tokens": 220, "cost_usd": 1}.items()
    assert rows_of(run, "update")[1]["update_summary"]["metrics"] == {"index": 2}


@pytest.mark.parametrize("fail", [lambda: 1 / 0, lambda: None, lambda: {"../out": "x"}])
@pytest.mark.filterwarnings("ignore")
def test_an_updater_that_fails_leaves_the_last_good_state(rig, fail):
    def updater(request):
        return balance(request) if request.index == 1 else fail()

    run = rig.experiment("cartpole", agent=agent, updater=updater, **SMALL).runs["main"]
    assert run.metrics["updates"] == {"error": 1, "updated": 1}
    assert run.state == {"mode": b"balance"}


@pytest.mark.filterwarnings("ignore:main. the agent failed")
def test_a_state_that_breaks_the_agent_loses_but_a_bug_is_raised(rig):
    config = {"agent": agent, "updater": lambda request: {"mode": "broken"}, **SMALL}
    with pytest.warns(rigline.FaultWarning, match="cannot load"):
        run = rig.experiment("cartpole", state={"mode": "balance"}, **config).runs["main"]
    assert run.verdict["label"] == "harmful"
    with pytest.raises(ValueError, match="cannot load"):
        rig.experiment("cartpole", state={"mode": "broken"}, **config)


def test_weights_may_be_an_onnx_file_that_the_server_plays(rig):
    def weights(pull):
        return {"policy.onnx": linear_model([[0, 0], [0, 0], [0, pull], [0, 0]], [0, 0])}

    config = {"agent": {"use": "onnx", "deterministic": True}, "state": weights(-1), **SMALL}
    result = rig.experiment("cartpole", updater=lambda request: weights(1), **config)
    assert result.runs["main"].verdict["difference"] == 1


@pytest.mark.filterwarnings("ignore:main. an episode faulted")
def test_a_runner_plays_whole_trials(rig):
    class Runner:
        def run(self, state, trials):
            return [
                {"fault": "lost"}
                if trial.seed == 1_000_000
                else {"rewards": {"reward": len(state)}}
                for trial in trials
            ]

    run = rig.experiment("cartpole", agent=Runner(), updater=balance, **SMALL).runs["main"]
    assert (run.verdict["tasks"], run.verdict["difference"]) == (8, 7 / 8)
    assert run.metrics["faults"] == {"id_test": 2}


def test_a_named_experiment_resumes_to_the_same_records(tmp_path):
    class Sampler:
        def sample(self, observations, draws):
            return (draws < 0.5).astype(int)

    stops = [2]

    class Counter:
        def __init__(self):
            self.calls = []

        def update(self, request):
            if request.index in stops:
                stops.clear()
                raise KeyboardInterrupt
            self.calls.append(request.index)
            return {"count": str(request.index)}

    def run(updater, **config):
        with rigline.serve(tmp_path) as rig:
            config |= {"agent": lambda state: Sampler(), "updater": updater, **SMALL}
            rows = rig.experiment("cartpole", **config).runs["main"].records
        return [(row["key"], row["snapshot"], row.get("steps")) for row in rows]

    with pytest.raises(KeyboardInterrupt):
        run(Counter(), name="kept")
    resumed = Counter()
    assert run(resumed, name="kept") == run(Counter(), concurrency=3)
    assert resumed.calls == [2]


def test_a_trainer_serves_updates_and_is_sent_nothing_held_out(shared, monkeypatch):
    evaluator, trainer = shared
    tasks = evaluator.tasks("game24")
    train, held_out = tasks[:4], tasks[4:12]
    heard = {"ServeUpdates": [], "RunExperiment": []}
    receive = rigline._connection.stream.Stream.receive

    def listen(stream):
        response = receive(stream)
        heard[type(response).__name__.removesuffix("Response")].append(response.SerializeToString())
        return response

    monkeypatch.setattr(rigline._connection.stream.Stream, "receive", listen)
    ids = [task.id for task in held_out]
    with ThreadPoolExecutor() as pool:
        served = pool.submit(trainer.serve_updates, "mine", balance)
        result = evaluator.experiment(
            "game24",
            agent="random",
            updater={"use": "remote", "name": "mine"},
            splits={"train": [task.id for task in train], "val": ids[:4], "test": ids[4:]},
            batch_size=2,
            replay=True,
        )
        assert served.result(60) == 2
    assert result.runs["main"].state == {"mode": b"balance"}
    sent, judged = (b"".join(messages).decode(errors="replace") for messages in heard.values())
    assert all(f'"{task.id}"' in sent for task in train)
    assert not any(f'"{id}"' in sent for id in ids)
    assert all(f'"{id}"' in judged for id in ids)


def test_an_updater_that_leaves_or_never_comes_stops_the_run(shared):
    evaluator, trainer = shared
    config = {"agent": "random", **SMALL}
    with refused("not_found", "No client offered"):
        evaluator.experiment(
            "cartpole", updater={"use": "remote", "name": "x", "wait": 0}, **config
        )

    def leave(request):
        raise SystemExit

    with ThreadPoolExecutor() as pool, refused("unavailable", "has gone"):
        pool.submit(trainer.serve_updates, "x", leave)
        evaluator.experiment("cartpole", updater={"use": "remote", "name": "x"}, **config)


def test_a_trainer_may_not_run_an_experiment(shared):
    with refused("not_allowed", "evaluator"):
        shared[1].experiment("cartpole", agent=agent, **SMALL)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        *[
            ({key: "file"}, "only a file on the server")
            for key in ["state", "plan", "task_index", "data", "extends", "python"]
        ],
        ({"methods": {"a": {"state": "file"}}}, "only a file on the server"),
        ({"agent": "js:agent.mjs"}, "there is no"),
        ({"agent": {"use": "harbor", "agent": "nop", "command": "true"}}, "there is no"),
        ({"updater": "checkpoints"}, "there is no"),
        ({"env": "py:envs:Counter"}, "allow"),
        ({"env": lambda: None}, "rigline.serve"),
    ],
)
def test_a_shared_server_reads_no_path_and_loads_no_module(shared, config, cause):
    with pytest.raises(rigline.RiglineError, match=cause):
        shared[0].experiment(**{"env": "cartpole", "agent": "random", **SMALL, **config})
