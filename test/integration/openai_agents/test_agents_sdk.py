"""The example's agent, on the real OpenAI Agents SDK. Its model is a local script."""

import json
import random
import re
import runpy
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import rigline

EXAMPLE = str(Path(__file__).parents[3] / "examples/agents_sdk.py")


def combine(request, choose):
    numbers = re.search("Numbers left: (.*)", request["messages"][-1]["content"])[1].split(", ")
    left, operator, right = choose(numbers)
    arguments = {"left": left, "operator": operator, "right": right}
    return {"name": "combine", "arguments": json.dumps(arguments)}


def multiply(request):
    return combine(request, lambda numbers: (numbers[0], "*", numbers[1]))


class Completions(BaseHTTPRequestHandler):
    """`say` gives a text or a tool call. The SDK needs a new id for each call."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        said = self.server.say(request)
        call = {"id": f"call-{len(request['messages'])}", "type": "function", "function": said}
        reply = {"content": said} if isinstance(said, str) else {"tool_calls": [call]}
        choices = [{"index": 0, "message": {"role": "assistant", **reply}, "finish_reason": "stop"}]
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": "r", "model": "mock", "choices": choices}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def model():
    """The SDK finds the model by its variables, and sends no traces."""
    with HTTPServer(("127.0.0.1", 0), Completions) as mock, pytest.MonkeyPatch.context() as patch:
        mock.say, mock.requests = multiply, []
        patch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{mock.server_port}/v1")
        patch.setenv("OPENAI_MODEL", "mock")
        patch.setenv("OPENAI_API_KEY", "unused")
        patch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        yield mock
        mock.shutdown()


@pytest.fixture(scope="module")
def example(model):
    """The names that the example defines, once it has run as a program."""
    names = runpy.run_path(EXAMPLE, run_name="__main__")
    assert len(model.requests) == 4 * 3
    return names


@pytest.fixture
def policy(example):
    return rigline.EpisodePolicy(example["play"])


@pytest.fixture(scope="module")
def rig():
    with rigline.serve() as client:
        yield client


def test_it_is_evaluated(rig, model, policy):
    model.say = multiply
    result = rig.evaluate("game24", policy, tasks=["1-2-3-4", "1-1-3-8", "3-3-8-8"])
    assert (result.episodes, result.successes, result.faults, result.steps) == (3, 2, 0, 9)
    last = model.requests[-1]
    assert [tool["function"]["name"] for tool in last["tools"]] == ["combine", "undo", "done"]
    assert [message["role"] for message in last["messages"]] == ["user", *["assistant", "tool"] * 2]


def test_a_final_answer_is_a_loss_and_an_error_of_the_sdk_a_fault(rig, model, policy):
    def say(request):
        task = request["messages"][0]["content"]
        if "3, 3, 8, 8" in task:
            return "It cannot be done."
        return {"name": "cheat", "arguments": "{}"} if "1, 1, 3, 8" in task else multiply(request)

    model.say = say
    with pytest.warns(rigline.FaultWarning, match="ModelBehaviorError"):
        result = rig.evaluate("game24", policy, tasks=["1-1-3-8", "3-3-8-8", "1-2-3-4"])
    assert (result.episodes, result.successes, result.faults) == (3, 1, 1)


def test_it_is_rigged_and_wins_more_under_its_lessons(rig, model, policy):
    # Only the order of requests could vary the guesses, so one episode plays at a time.
    luck = random.Random(0)

    def guess(numbers):
        left, right = luck.sample(numbers, 2)
        return left, luck.choice("+-*"), right

    model.say = lambda request: combine(request, guess)
    policy = rigline.EpisodePolicy(policy.play, concurrency=1)
    curriculum = rig.curriculum("cards", "game24", seed=0, tasks_per_round=2, held_out_episodes=4)
    report = curriculum.end_epoch(policy, max_steps=3000)
    assert curriculum.epoch == 1 and report.held_out.episodes == 4
    assert report.diagnosis.baseline.faults == 0
    assert report.accepted
    for lesson in report.accepted:
        assert lesson.success_rate > report.diagnosis.baseline.success_rate


def test_an_agent_that_knows_only_mcp_plays_a_curriculum(model):
    def say(request):
        last = request["messages"][-1]
        if last["role"] == "user":
            return {"name": "rigline_get_task", "arguments": "{}"}
        seen = "".join(part["text"] for part in last["content"])
        # The first episode takes five requests. The agent leaves the second after one move.
        if "episode has ended" in seen or len(model.requests) == 8:
            return "That is all."
        return multiply({"messages": [{"content": seen}]})

    model.say, model.requests = say, []
    train = runpy.run_path(str(Path(EXAMPLE).with_name("mcp_harness.py")))["train"]
    with rigline.serve(openenv=True) as rig:
        curriculum = rig.curriculum("cards", "game24", tasks=["1-2-3-4"], held_out_episodes=0)
        with rig.watch(curriculum) as events:
            report = train(rig, curriculum)
            won, left = (next(events).data["episodes"][0] for _ in range(2))
    assert (won["outcome"], won["steps"], left["outcome"], left["steps"]) == ("success", 3, None, 1)
    assert report.epoch == 1
