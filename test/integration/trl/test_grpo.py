"""rigline.trl under the real GRPOTrainer."""

import json
import os
import socket
import subprocess
import sys
from itertools import cycle
from pathlib import Path

import pytest
from scripted_grpo import tokenizer_with_tools, tool_call, train
from transformers.utils import get_json_schema

import rigline
from rigline.trl import Environments, EpochCallback

HERE = Path(__file__).parent
FRAGILE = f"js:{HERE.parents[2] / 'python-bridge/tests/fragile.mjs'}"


@pytest.fixture(scope="module")
def rig():
    with rigline.serve() as client:
        yield client


@pytest.fixture
def tokenizer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tokenizer_with_tools()


def test_a_small_model_takes_steps_across_an_epoch_swap(run_recipe):
    printed = run_recipe("trl_grpo.py")
    log = json.loads(printed.splitlines()[-1])
    assert [entry["rigline/epoch"] for entry in log] == [0, 1]
    assert any(entry["tools/call_frequency"] > 0 for entry in log)
    assert any(entry["grad_norm"] > 0 for entry in log)
    assert all(entry["rigline/groups_equal"] == entry["frac_reward_zero_std"] for entry in log)
    assert log[-1]["rigline/rigger_steps"] > 0


@pytest.mark.parametrize("env", ["game24", "household", FRAGILE], ids=["game", "house", "awkward"])
def test_transformers_reads_back_the_environments_own_schemas(rig, env):
    with Environments(rig, env) as environments:
        instance = environments()
    methods = [getattr(instance, name) for name in vars(type(instance)) if name[0] != "_"]
    read = {each["name"]: each for each in (get_json_schema(m)["function"] for m in methods)}
    tools = rig.describe(env).action_space.tools
    assert list(read) == [tool["name"] for tool in tools]
    for tool in tools:
        given, found = tool["parameters"], read[tool["name"]]["parameters"]
        assert (
            tool["description"].replace("Returns:", "Returns -")
            in read[tool["name"]]["description"]
        )
        assert found.get("required", []) == given.get("required", [])
        for own, seen in zip(
            given["properties"].values(), found["properties"].values(), strict=True
        ):
            assert (seen.get("type"), seen.get("enum")) == (own.get("type"), own.get("enum"))
            assert own.get("description", "") in seen["description"]


def test_training_and_the_rigger_show_the_model_the_same_staged_text_game(rig, tokenizer):
    task = next(t.id for t in rig.tasks("household") if t.attributes["split"] == "train")
    with rig.make("household") as env:
        opening = env.reset(options={"task": task})[0]["text"]
        move = next(action for action in env.valid_actions() if action.startswith("go"))
        arrival = env.step(move)[0]["text"]
    curriculum = rig.curriculum(
        "house",
        "household",
        tasks=[task],
        wrappers=[{"stage": {"actions": [move]}}],
        held_out_episodes=1,
    )
    prompts = []

    def reply(prompt):
        prompts.append(prompt)
        return "I stop." if "<tool_response>" in prompt else tool_call("act", command="look")

    environments = Environments(curriculum, tools=False)
    train(
        environments,
        tokenizer,
        reply,
        callbacks=[EpochCallback(environments, every=1, max_steps=1000)],
        max_steps=2,
    )
    first, second, rigged = prompts[0], prompts[4], prompts[8:-8]
    assert arrival in first
    assert next(line for line in opening.splitlines() if line.startswith("Task:")) in first
    assert "<tool_response>" in second
    assert first in rigged and second in rigged
    assert curriculum.epoch == 1


def test_a_fault_has_no_advantage_and_moves_no_other(rig, tokenizer):
    calls = cycle([tool_call("crash"), *[tool_call("pay", amount=n) for n in (1, 2, 3)]])

    def reply(prompt):
        return "Ok" if "<tool_response>" in prompt else next(calls)

    with pytest.warns(rigline.FaultWarning, match="the disk is gone"):
        trainer = train(Environments(rig, FRAGILE), tokenizer, reply)
    assert list(trainer._logs["advantages"]) == pytest.approx([0, -1, 0, 1], abs=1e-3)
    entry = trainer.state.log_history[0]
    assert (entry["reward"], entry["rigline/fault_rate"]) == (2, 0.25)


def test_a_rounds_bad_options_are_refused_before_any_training(rig):
    with Environments(rig.curriculum("options", "game24")) as environments:
        with pytest.raises(rigline.RiglineError, match='"steps" is not an option of a round'):
            EpochCallback(environments, every=1, steps=10)
        with pytest.raises(rigline.RiglineError, match="leave out wait=False"):
            EpochCallback(environments, every=1, wait=False)


def test_two_processes_share_each_group_and_each_round(rig, tmp_path):
    rig.curriculum("shared", "game24", tasks_per_round=2, held_out_episodes=2)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2"}
    if sys.platform == "linux":
        shared["GLOO_SOCKET_IFNAME"] = "lo"
    processes = [
        subprocess.Popen(
            [sys.executable, HERE / "scripted_grpo.py", rig.address, "shared"],
            cwd=tmp_path,
            env=os.environ | shared | {"RANK": rank, "LOCAL_RANK": rank, "LOCAL_WORLD_SIZE": "2"},
        )
        for rank in "01"
    ]
    try:
        assert [process.wait(timeout=900) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    main, other = (json.loads((tmp_path / f"{rank}.json").read_bytes()) for rank in "01")
    for epoch, halves in enumerate(zip(main["batches"], other["batches"], strict=True)):
        group = [*halves[0], *halves[1]]
        starts = {
            (each["task"], each["seed"], each["wrapper_set"], each["epoch"]) for each in group
        }
        assert [start[3] for start in starts] == [epoch]
        wins = sum(each.get("success", False) for each in group)
        assert main["log"][epoch]["rigline/success_rate"] == wins / 4
        assert main["log"][epoch]["rigline/groups_equal"] == (wins in (0, 4))
    assert main["accepted"] == other["accepted"]
    assert len(main["accepted"]) == 1 and main["accepted"][0] > 0
