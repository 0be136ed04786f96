"""What the suites of terminal benchmarks share."""

import json
import os
import subprocess
import time
from pathlib import Path

from model_mock import mock_model

import rigline

ROOT = Path(__file__).parents[2]
MODEL = "openai/mock"


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


def bash(command, **options):
    return call("bash", command=command, **options)


def hook(name, **options):
    return {"contract": {"use": name, **options}}


def say(env, action):
    return env.step(action)[0]["text"]


def play(env, task, *actions):
    """The facts after the last action."""
    env.reset(seed=0, options={"task": task})
    return [env.step(action) for action in actions][-1][4].get("rigline", {})


def command(*arguments, status=0, env=None):
    result = subprocess.run(
        ["node", ROOT / "bin" / "rigline.js", *map(str, arguments)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def comes_true(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


def check_wrappers(rig, env_id, task, solution):
    """`solution` is one action that solves the task."""
    with rig.make(env_id, wrappers=[{"stage": {"actions": [solution]}}]) as env:
        assert play(env, task, "submit")["success"]

    no_cat = 'export const onAction = (a, ctx) => /cat/.test(a) ? ctx.block("no cat") : a;'
    contracts = [
        hook("block_tools", tools=["view"]),
        hook("redact_observation", find="secret"),
        {"contract": {"code": no_cat}},
        hook("max_steps", steps=4),
    ]
    with rig.make(env_id, wrappers=contracts) as env:
        assert "blocked" in play(env, task, "view /")
        assert "no cat" in say(env, "bash cat /etc/hostname")
        assert say(env, "bash echo a secret") == "a [redacted]"
        *_, truncated, info = env.step(solution)
        assert truncated and info["rigline"]["success"], "The verifier judges work never submitted."

    with rig.make(env_id, wrappers=[{"chain": {"then": [{"task": task}]}}]) as env:
        facts = play(env, task, solution, "submit", "submit")
        assert [leg["success"] for leg in facts["legs"]] == [True, False], "Legs share no files."


def check_llm_designer(rig, env_id, task, solution):
    """The agent gives up without the designer's hint. Action noise brings it into the band."""
    hint, submit, designs = hook("add_hint", text="Take heart."), call("submit"), []

    def answer(request):
        if "response_format" not in request:
            last = request["messages"][-1]
            is_hinted_start = last["role"] == "user" and "Take heart." in last["content"]
            return "", solution if is_hinted_start else submit
        designs.append(json.dumps(request))
        diagnosis = {"diagnosis": "It gives up.", "citations": [{"episode": 1, "step": 1}]}
        return json.dumps({**diagnosis, "wrappers": [hint], "witness": [solution, submit]})

    with mock_model(answer) as model:
        curriculum = rig.curriculum(
            "designed",
            env_id,
            env_kwargs={"step_limit": 5},
            tasks=[task],
            held_out_episodes=1,
            baseline_rollouts=2,
            validation_rollouts=4,
            designer=rigline.LLMDesigner(MODEL, model.url, band=(0.2, 0.8)),
        )
        report = curriculum.end_epoch(rigline.LLMAgent(MODEL, model.url))
    assert report.accepted, [each.reason for each in report.rejected]
    [lesson] = report.accepted
    assert lesson.wrappers[0] == hint and 0.2 <= lesson.success_rate <= 0.8, lesson
    assert list(lesson.witness) == [solution, submit]
    return designs[0]
