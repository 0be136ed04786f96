"""verl's real config, dataset and AgentLoopWorker. A script stands in for vLLM."""

import asyncio
import re
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest
import verl
from huggingface_hub import snapshot_download
from hydra import compose, initialize_config_dir
from verl.experimental.agent_loop import AgentLoopWorker
from verl.trainer.ppo.utils import create_rl_dataset
from verl.utils.dataset.rl_dataset import collate_fn
from verl.workers.rollout.replica import TokenOutput
from worked_sums import last_step, right_reply, write_sums

import rigline
import rigline.verl

FRAGILE = f"js:{Path(__file__).parents[3] / 'python-bridge/tests/fragile.mjs'}"


@pytest.fixture(scope="module")
def rig():
    with rigline.serve() as client:
        yield client


@pytest.fixture(scope="module")
def model_folder():
    files = ["config.json", "generation_config.json", "tokenizer*", "special_tokens_map.json"]
    return snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files)


class Trainer:
    """Hands batches to the worker as verl's trainer does, and answers its calls to the model."""

    def __init__(self, arguments, model_folder, reply):
        configs = Path(verl.__file__).parent / "trainer/config"
        with initialize_config_dir(str(configs), version_base=None):
            self.config = compose(
                "ppo_trainer",
                [
                    f"actor_rollout_ref.model.path={model_folder}",
                    "actor_rollout_ref.rollout.name=vllm",
                    "data.filter_overlong_prompts=False",
                    *arguments,
                ],
            )
        self.worker, self.reply = AgentLoopWorker(self.config, self), reply
        self.tokenizer = self.worker.tokenizer

    async def generate(self, request_id, *, prompt_ids, sampling_params):
        text = self.reply(self.tokenizer.decode(prompt_ids)) + self.tokenizer.eos_token
        tokens = self.tokenizer.encode(text)[: sampling_params["max_tokens"]]
        return TokenOutput(token_ids=tokens, log_probs=[-1.0] * len(tokens))

    def play(self, groups, size, files="train_files"):
        rows = create_rl_dataset(self.config.data[files], self.config.data, self.tokenizer, None)
        batch = verl.DataProto.from_single_dict(collate_fn([rows[i] for i in range(groups)]))
        batch.non_tensor_batch["uid"] = np.array([uuid4().hex for _ in range(groups)], object)
        output = asyncio.run(self.worker.generate_sequences(batch.repeat(size, interleave=True)))
        tensors = output.batch
        assert (tensors["rollout_log_probs"] < 0)[tensors["response_mask"].bool()].all()
        decode = self.tokenizer.decode
        return [
            {
                "prompt": decode(row["prompts"][row["attention_mask"][: len(row["prompts"])] == 1]),
                "response": decode(row["responses"], skip_special_tokens=True),
                "trained": decode(row["responses"][row["response_mask"] == 1]),
                "reward": float(row["rm_scores"].sum()),
            }
            for row in tensors
        ]


@pytest.fixture
def trainer_for(rig, model_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)

    def make(env, reply, *arguments, **options):
        curriculum = rig.curriculum(tmp_path.name, env)
        own = rigline.verl.configure(curriculum, rig.address, tmp_path / "a, b", rows=16, **options)
        return curriculum, Trainer([*own, *arguments], model_folder, reply)

    return make


def asked(rollout):
    return re.search(r"What is \d+", rollout["prompt"])[0]


def test_prefixes_make_lost_questions_winnable_and_get_no_loss(trainer_for, tmp_path):
    curriculum, trainer = trainer_for(write_sums(tmp_path / "sums.jsonl"), last_step, every=32)
    first, *later = (trainer.play(16, 2) for _ in range(3))
    rollouts = [rollout for batch in later for rollout in batch]
    assert curriculum.epoch == 3
    assert not any(rollout["reward"] for rollout in first)
    assert any(rollout["reward"] for rollout in rollouts)
    assert rollouts[::2] == rollouts[1::2]
    for rollout in rollouts:
        assert rollout["trained"] == f"{last_step(rollout['prompt'])}<|im_end|>"
        assert rollout["reward"] == ("+ 3 = " in rollout["prompt"].partition("assistant\n")[2])

    trainer.reply = right_reply
    held_out = trainer.play(4, 1, "val_files")
    assert all(each["prompt"].endswith("assistant\n") and each["reward"] == 1 for each in held_out)
    assert {*map(asked, held_out)}.isdisjoint(map(asked, first + rollouts))
    assert curriculum.epoch == 3


def test_only_the_models_turns_have_a_loss_in_a_game_of_several_turns(trainer_for):
    move = "<action>look</action>"
    _, trainer = trainer_for("household", lambda _: move, "data.max_prompt_length=2000", turns=2)
    first, second, other, _ = trainer.play(2, 2)
    assert first == second != other
    assert first["trained"] == f"{move}<|im_end|>" * 2
    assert "user\n" in first["response"]


def test_a_faulted_episode_has_no_loss(trainer_for):
    crash = '<action>{"name": "crash"}</action>'
    _, trainer = trainer_for(FRAGILE, lambda _: crash, "data.max_prompt_length=2000", turns=2)
    with pytest.warns(rigline.FaultWarning, match="the disk is gone"):
        (rollout,) = trainer.play(1, 1)
    assert (rollout["trained"], rollout["reward"]) == ("", 0)


def test_a_prompt_that_does_not_fit_is_refused_instead_of_cut(trainer_for, tmp_path):
    env = write_sums(tmp_path / "sums.jsonl")
    _, trainer = trainer_for(env, last_step, "data.max_prompt_length=8")
    with pytest.raises(rigline.RiglineError, match=r"Raise data\.max_prompt_length"):
        trainer.play(1, 1)


def test_validation_is_refused_at_once_if_no_tasks_are_held_out(rig, tmp_path):
    (tmp_path / "quiz.csv").write_text("question,answer\nWhat is 2 + 2?,4\n")
    curriculum = rig.curriculum("quiz", f"qa:{tmp_path / 'quiz.csv'}")
    with pytest.raises(rigline.RiglineError, match="holds out no tasks") as refused:
        rigline.verl.configure(curriculum, rig.address, tmp_path)
    assert refused.value.code == "invalid_argument"
    arguments = rigline.verl.configure(curriculum, rig.address, tmp_path, rows=1, held_out_rows=0)
    assert not any("val_files" in argument for argument in arguments)
