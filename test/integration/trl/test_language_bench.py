"""The language benchmark's trainer is sound, and its arms run."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
import torch

sys.path.insert(0, str(Path(__file__).parents[3]))
from bench.language.model import VOCABULARY, Transformer, encode, prompt_for
from bench.language.runs import result
from bench.language.tasks import TASKS
from bench.language.training import Group, Learner
from bench.language.with_trl import as_gpt_neox, tokenizer


@pytest.fixture
def model():
    torch.manual_seed(0)
    return Transformer()


def test_sampling_with_a_cache_and_padding_agrees_with_plain_forward_passes(model, monkeypatch):
    for weights in model.parameters():
        torch.nn.init.normal_(weights, std=0.3)
    monkeypatch.setattr(torch, "multinomial", lambda chances, _: chances.argmax(-1, keepdim=True))
    prompts = ["^12=", "^9876543=34"]
    for prompt, limit, (reply, _) in zip(
        prompts, [6, 4], model.sample(prompts, [6, 4], 2), strict=True
    ):
        expected = ""
        while len(expected) < limit and not expected.endswith("."):
            expected += VOCABULARY[model(encode([prompt + expected]))[0, -1].argmax()]
        assert reply == expected


def test_a_step_favours_the_winner_and_only_replies_have_a_loss(model):
    pairs = [("^123=3", "21."), ("^123=3", "4.")]
    before = model.log_likelihoods(pairs)
    whole, prefix = model.log_likelihoods([("^123=", "321."), ("^123=", "3")])
    torch.testing.assert_close(before[0], whole - prefix)
    Learner(model).reinforce([Group("^123=3", ["21.", "4."], [1, 0])])
    winner, loser = model.log_likelihoods(pairs) - before
    assert winner > 0 > loser


def test_the_model_is_the_same_under_transformers(model):
    torch.nn.init.normal_(model.layers[0].attention["query_key_value"].weight)
    prompt = tokenizer().apply_chat_template([{"role": "user", "content": "3+5"}])
    tokens = encode([prompt_for("3+5")])
    assert [prompt["input_ids"]] == tokens.tolist()
    torch.testing.assert_close(as_gpt_neox(model)(tokens).logits, model(tokens))


@pytest.mark.parametrize("name", TASKS)
def test_no_hard_problem_is_both_trained_on_and_scored(name):
    task = replace(TASKS[name], hard_level=2)
    trained, scored = (
        {task.problem(2, Random(seed), held_out) for seed in range(300)}
        for held_out in (False, True)
    )
    assert trained.isdisjoint(scored)
    assert all(task.solves(problem, problem.solution) for problem in trained)


@pytest.mark.parametrize("arm", ["dapo", "random-prefix", "both", "supervised", "trl-prefixes"])
def test_an_arm_spends_its_budget_once(arm, tmp_path, monkeypatch):
    monkeypatch.setitem(TASKS, "reverse", replace(TASKS["reverse"], warm_steps=1, budget=10_000))
    monkeypatch.setattr("bench.language.runs.HARD_PROBLEMS", 2)
    monkeypatch.setattr("bench.language.runs.PROBLEMS_A_LEVEL", 2)
    monkeypatch.setattr("bench.language.runs.CURVE_PROBLEMS", 2)
    monkeypatch.setattr("bench.language.with_trl.QUESTIONS", 50)
    run = result("reverse", arm, 0, tmp_path)
    assert 10_000 <= run["tokens"] < 12_500
    (saved,) = tmp_path.glob("*.json")
    saved.write_text(json.dumps(run | {"hard": 2}))
    assert result("reverse", arm, 0, tmp_path)["hard"] == 2
