"""The real verifiers plays a curriculum. Its model is a script behind a real HTTP server."""

import asyncio
import os
import re
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest
import verifiers.v1 as vf
from model_mock import OUTAGE, mock_model
from verifiers.v1.configs.cli.eval import EvalConfig
from worked_sums import last_step, right_reply, write_sums

import rigline


@pytest.fixture(scope="module")
def rig():
    with rigline.serve() as client:
        yield client


@pytest.fixture
def model():
    with mock_model(lambda request: last_step(request["messages"][-1]["content"])) as mock:
        yield mock


@pytest.fixture
def sums(rig, tmp_path):
    return rig.curriculum(tmp_path.name, write_sums(tmp_path / "sums.jsonl"))


@pytest.fixture
def play(rig, model):
    """As prime-rl does, it takes tasks as it goes, and sends their data as JSON to be played."""

    def play(curriculum, groups, size, agent=(), **options):
        taskset = {"id": "rigline-verifiers", "address": rig.address, "curriculum": curriculum.name}
        config = EvalConfig(
            env={
                "taskset": taskset | options,
                "agent": {"runtime": {"type": "subprocess"}, **dict(agent)},
            },
            client={"type": "eval", "base_url": model.url, "api_key_var": "NO_KEY"},
            push=False,
        )
        env = vf.load_environment(config.env)
        context = vf.ModelContext(client=config.client, model="mock", sampling=config.sampling)

        async def run():
            episodes = []
            async with env.serving():
                for task in islice(env.taskset, groups):
                    data = task.data_type().model_validate_json(task.data.model_dump_json())
                    copies = [type(task)(data) for _ in range(size)]
                    episodes += await asyncio.gather(*(env.run_episode(c, context) for c in copies))
            return episodes

        return asyncio.run(run())

    return play


def rewards(episodes):
    assert [episode.errors for episode in episodes if not episode.ok] == []
    return [episode.traces[0].reward for episode in episodes]


def test_prefixes_make_lost_questions_winnable(play, sums, model):
    paid = rewards(play(sums, 18, 2, every=12))
    prompts = [request["messages"][-1]["content"] for request in model.requests]
    assert sums.epoch == 3
    assert not any(paid[:12]) and any(paid[12:])
    assert paid == ["+ 3 = " in prompt for prompt in prompts]
    assert prompts[::2] == prompts[1::2]
    assert not any(request.get("tools") for request in model.requests)

    model.requests.clear()
    model.say = lambda request: right_reply(request["messages"][-1]["content"])
    assert rewards(play(sums, 3, 1, every=1, held_out=True)) == [1, 1, 1]
    held_out = str(model.requests)
    assert " = " not in held_out and sums.epoch == 3
    assert {*re.findall(r"What is \d+", held_out)}.isdisjoint(
        re.findall(r"What is \d+", str(prompts))
    )


def test_an_outage_is_an_error_and_not_a_loss(play, sums, model):
    model.say = lambda _: OUTAGE
    (episode,) = play(sums, 1, 1, every=1)
    assert not episode.ok and "No capacity" in str(episode.errors)
    assert sums.epoch == 0


@pytest.mark.parametrize(("limit", "turns"), [({}, 3), ({"max_turns": 2}, 2)])
def test_a_game_of_several_turns_is_one_conversation(rig, play, model, limit, turns):
    model.say = lambda _: "<action>look</action>"
    assert rewards(play(rig.curriculum("house", "household"), 1, 1, limit, turns=3)) == [0]
    roles = [message["role"] for message in model.requests[-1]["messages"]]
    assert roles == ["user", "assistant"] * (turns - 1) + ["user"]


def test_a_missing_address_is_explained(play, sums):
    with pytest.raises(rigline.RiglineError, match=r"Set env\.taskset\.address"):
        play(sums, 1, 1, address="")


def test_the_manuals_command_scores_held_out_tasks(rig, model, tmp_path):
    page = (Path(__file__).parents[3] / "docs/llm-trainers.md").read_text(encoding="utf-8")
    command = re.search(r"```sh\n(vf-eval .*?)\n```", page, re.DOTALL)[1]
    rig.curriculum("questions", write_sums(tmp_path / "sums.jsonl"))
    model.say = lambda request: right_reply(request["messages"][-1]["content"])
    settings = {"RIGLINE_ADDRESS": rig.address, "MODEL": "mock", "MODEL_URL": model.url}
    settings["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        f"{command} --no-rich", shell=True, cwd=tmp_path, env=os.environ | settings, check=True
    )
    (traces,) = tmp_path.glob("outputs/*/traces.jsonl")
    episodes = map(vf.WireEpisode.model_validate_json, traces.read_text().splitlines())
    assert rewards(list(episodes)) == [1] * 4
