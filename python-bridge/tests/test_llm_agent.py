"""A language model as the policy, against a mock of the chat completions API."""

import json
import os
import subprocess

import pytest
from model_mock import OUTAGE, mock_model
from support import ROOT, public_server, refused

import rigline

KEY = "test-key-0123456789"


def give_up(request):
    return OUTAGE if request["model"] == "down" else "Action: done"


@pytest.fixture(scope="module")
def mock():
    with mock_model(give_up) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RIGLINE_MODEL", "openai/mock")
        patch.setenv("RIGLINE_MODEL_URL", server.url)
        patch.setenv("OPENAI_API_KEY", KEY)
        patch.setenv("ANTHROPIC_BASE_URL", server.url)
        patch.delenv("ANTHROPIC_API_KEY", raising=False)
        yield server


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    file = tmp_path_factory.mktemp("models") / "serve.yaml"
    file.write_text("models: [openai/plain, {model: openai/mock, prices: {input: 1, output: 5}}]")
    return file


@pytest.fixture(scope="module")
def rig(mock, config):
    with rigline.serve(config.parent / "data", config=config) as client:
        yield client


def test_an_evaluation_reports_its_tokens_and_repeats_from_the_cache(rig, mock):
    agent = rigline.LLMAgent(system_prompt="Be bold.", tools=False, cache=True)
    first = rig.evaluate("game24", agent, seeds=range(4), deterministic=True)
    assert (first.episodes, first.success_rate) == (4, 0)
    assert first.usage == rigline.ModelUsage(4, 0, 400, 0, 40, pytest.approx(0.0006))
    request = mock.requests[-1]
    assert request["messages"][0]["content"].startswith("Be bold.")
    assert request["temperature"] == 0 and "tools" not in request

    again = rig.evaluate("game24", agent, seeds=range(4), deterministic=True)
    assert (again.usage.cache_hits, again.usage.tokens) == (4, 0)
    assert "cache answered 4 requests" in again.notes[-1]
    fresh = rigline.LLMAgent(system_prompt="Be bold.", tools=False, cache=False)
    assert rig.evaluate("game24", fresh, seeds=range(4), deterministic=True).usage.calls == 4
    assert rig.evaluate("game24", "random", seeds=[0]).usage is None


def test_a_models_settings_reach_its_requests(rig, mock):
    extra = {"chat_template_kwargs": {"enable_thinking": False}}
    agent = rigline.LLMAgent(effort="low", temperature=0.0, context_tokens=6000, extra_body=extra)
    rig.evaluate("game24", agent, seeds=[0])
    sent = {"reasoning_effort": "low", "temperature": 0, "max_tokens": 3000, **extra}
    assert {key: mock.requests[-1][key] for key in sent} == sent
    with refused("invalid_argument", "extra_body must be a dict"):
        rigline.LLMAgent(extra_body="{}")
    with refused("invalid_argument", '"model" cannot be changed'):
        rig.evaluate("game24", rigline.LLMAgent(extra_body={"model": "other"}), seeds=[0])


@pytest.mark.parametrize("cap", [{"max_tokens": 3000}, {"max_cost": 0.008}])
def test_a_cap_stops_an_evaluation_cleanly(rig, cap):
    result = rig.evaluate("game24", rigline.LLMAgent(tools=False, cache=False), **cap)
    assert 0 < result.episodes < 100 and result.faults == 0
    assert result.usage.tokens <= 3000 and result.usage.cost <= 0.008
    assert "left out" in result.notes[-1]


def test_an_outage_that_persists_is_an_error_that_hides_the_key(rig):
    with refused("unavailable", r"No capacity for Bearer \[key\]"):
        rig.evaluate("game24", rigline.LLMAgent("openai/down"), seeds=range(2))


def test_an_agent_is_a_curriculums_policy_and_its_baseline(rig, mock):
    sizes = {"tasks_per_round": 1, "baseline_rollouts": 2, "validation_rollouts": 2}
    curriculum = rig.curriculum("agent", "game24", held_out_episodes=2, **sizes)
    agent = rigline.LLMAgent("openai/plain")
    usage = curriculum.evaluate(agent, episodes=2).usage
    assert (usage.calls, usage.cost) == (4, None)
    baseline = rigline.LLMAgent("openai/base")
    report = curriculum.end_epoch(agent, baseline=baseline, max_steps=20_000)
    assert (report.diagnosis.baseline.episodes, report.held_out.episodes) == (2, 2)
    assert "base" in {request["model"] for request in mock.requests}


def test_what_cannot_work_is_refused_before_any_call(rig, mock):
    calls = len(mock.requests)
    with refused("unavailable", "Set ANTHROPIC_API_KEY"):
        rig.evaluate("game24", rigline.LLMAgent("anthropic/any"))
    with refused("invalid_policy", "text or tool calls"):
        rig.evaluate("cartpole", rigline.LLMAgent())
    with refused("invalid_argument", "needs the prices"):
        rig.evaluate("game24", rigline.LLMAgent("openai/plain"), max_cost=1)
    with refused("invalid_argument", "history"):
        rigline.LLMAgent(history=0)
    assert len(mock.requests) == calls


def test_a_shared_server_calls_only_its_operators_models_and_urls(mock, config):
    with public_server("--config", config) as address, rigline.connect(address) as shared:
        assert shared.evaluate("game24", rigline.LLMAgent("openai/plain"), seeds=[0]).episodes == 1
        with refused("not_allowed", "not among"):
            shared.evaluate("game24", rigline.LLMAgent("openai/other"))
        with refused("not_allowed", "only at the URL"):
            shared.evaluate("game24", rigline.LLMAgent("openai/plain", f"{mock.url}/other"))


def test_the_command_evaluates_a_model(mock, config):
    command = ["node", ROOT / "bin/rigline.js", "evaluate", "game24", "--policy", "llm", "--json"]
    command += ["--model", "openai/mock", "--url", mock.url, "--seeds", "0-1", "--config", config]
    without_key = {**os.environ, "OPENAI_API_KEY": ""}
    usage = json.loads(subprocess.check_output(command, env=without_key))["usage"]
    assert (usage["calls"], usage["cost"]) == (2, pytest.approx(0.0003))
