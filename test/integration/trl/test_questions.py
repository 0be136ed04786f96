"""One-reply tasks under the real GRPOTrainer."""

import json
import pickle
import string
from itertools import count

import pytest
from scripted_grpo import scripted_model
from tokenizers import Tokenizer, decoders, models
from transformers import PreTrainedTokenizerFast
from trl import GRPOConfig, GRPOTrainer
from worked_sums import last_step, write_sums

import rigline
from rigline.trl import EpochCallback, Questions


@pytest.fixture(scope="module")
def tokenizer():
    """A real model's vocabulary would make each step many times slower."""
    characters = Tokenizer(models.BPE({each: id for id, each in enumerate(string.printable)}, []))
    characters.decoder = decoders.Fuse()
    return PreTrainedTokenizerFast(
        tokenizer_object=characters,
        pad_token="<pad>",
        eos_token="<end>",
        chat_template="{% for m in messages %}{{ m.content }}<end>{% endfor %}"
        "{% if add_generation_prompt %}Reply:{% endif %}",
    )


@pytest.fixture(scope="module")
def rig():
    with rigline.serve() as client:
        yield client


@pytest.fixture
def curriculum(rig, tmp_path):
    return rig.curriculum(tmp_path.name, write_sums(tmp_path / "sums.jsonl"))


def test_prefixes_make_lost_questions_winnable_and_get_no_loss(curriculum, tokenizer, tmp_path):
    turns, trained = count(), []

    class Trainer(GRPOTrainer):
        def compute_loss(self, model, inputs, **options):
            for part in "prompt", "completion":
                rows = zip(inputs[f"{part}_ids"], inputs[f"{part}_mask"].bool(), strict=True)
                trained.append([tokenizer.decode(ids[kept]) for ids, kept in rows])
            return super().compute_loss(model, inputs, **options)

    questions = Questions(curriculum, tokenizer, prompt="Be brief.")
    epochs = EpochCallback(questions, every=2)
    trainer = Trainer(
        scripted_model(tokenizer, lambda prompt: last_step(prompt) if next(turns) % 2 else "No"),
        args=GRPOConfig(
            output_dir=tmp_path,
            max_steps=6,
            num_generations=2,
            per_device_train_batch_size=16,
            use_cpu=True,
            bf16=False,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
        ),
        processing_class=tokenizer,
        train_dataset=questions.dataset(),
        reward_funcs=questions.reward,
        callbacks=[epochs],
    )
    trainer.train()
    first, *later = (entry for entry in trainer.state.log_history if "reward" in entry)
    assert (first["reward"], first["grad_norm"], first["rigline/prefix_share"]) == (0, 0, 0)
    assert first["rigline/groups_all_fail"] == 1
    assert any(entry["reward"] > 0 and entry["grad_norm"] > 0 for entry in later)
    assert [report.epoch for report in epochs.reports] == [1, 2]

    prompts, completions = ([row for rows in trained[i::2] for row in rows] for i in (0, 1))
    assert all("Be brief." in prompt for prompt in prompts)
    assert any(" = " in prompt.partition("Reply:")[2] for prompt in prompts)
    assert all(text.startswith(("Answer: ", "No")) and " = " not in text for text in completions)


def test_a_row_is_one_draw_in_every_process_and_a_new_one_in_the_next_batch(
    rig, curriculum, tokenizer
):
    with rigline.connect(rig.address) as other:
        here = Questions(curriculum, tokenizer)
        there = Questions(other.curriculum(curriculum.name), tokenizer)
        rows = here.dataset()[[3, 3, 4]]
        assert rows["draw"][0] == rows["draw"][1] != rows["draw"][2]
        assert there.dataset()[3]["draw"] == rows["draw"][0]
    assert here.reward(["Answer: 0"] * 3, rows["draw"], rows["prefix"]) == [0, 0, 0]
    assert here.dataset()[3]["draw"] != rows["draw"][0]


def test_another_datasets_rows_get_no_reward(curriculum, tokenizer):
    assert Questions(curriculum, tokenizer).reward(["Answer: 4"]) == [None]


def test_a_data_loaders_worker_is_refused(curriculum, tokenizer):
    dataset = Questions(curriculum, tokenizer).dataset()
    with pytest.raises(rigline.RiglineError, match="dataloader_num_workers=0"):
        pickle.loads(pickle.dumps(dataset))[0]


@pytest.mark.slow
def test_smollm2_takes_steps_with_prefixes_across_an_epoch_swap(run_recipe, tmp_path):
    write_sums(tmp_path / "sums.jsonl")
    printed = run_recipe("trl_questions.py", "sums.jsonl", "--steps", 6)
    log = json.loads(printed.splitlines()[-1])
    assert log[0]["rigline/prefix_share"] == 0
    assert any(entry["rigline/prefix_share"] > 0 and entry["grad_norm"] > 0 for entry in log)
