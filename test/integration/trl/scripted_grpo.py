"""The real GRPOTrainer on a tiny model whose replies are scripted, so that it wins some games.

Each process writes what it saw to RANK.json. Usage: scripted_grpo.py ADDRESS CURRICULUM
"""

import json
import os
import re
import sys
from pathlib import Path

import torch
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM
from trl import GRPOConfig, GRPOTrainer
from trl.chat_template_utils import qwen2_5_chat_template

import rigline
from rigline.trl import Environments, EpochCallback

sys.path.insert(0, str(Path(__file__).parents[3]))
from bench.groups import Player


def tokenizer_with_tools():
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer.chat_template = qwen2_5_chat_template
    return tokenizer


def tool_call(name, **arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


def scripted_model(tokenizer, reply):
    """It trains as any model does, but `reply` writes what it generates from each prompt."""
    shape = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), num_attention_heads=1, **shape))

    def generate(input_ids, attention_mask, **_):
        rows = zip(input_ids, attention_mask.bool(), strict=True)
        replies = [reply(tokenizer.decode(ids[kept])) + tokenizer.eos_token for ids, kept in rows]
        written = tokenizer(replies, padding=True, padding_side="right", return_tensors="pt")
        return torch.cat([input_ids, written["input_ids"]], dim=1)

    model.generate = generate
    return model


def train(environments, tokenizer, reply, *, callbacks=(), rewards=(), rows=1, **settings):
    defaults = {"num_generations": 4, "per_device_train_batch_size": 4, "max_steps": 1}
    config = GRPOConfig(
        output_dir="out",
        max_completion_length=600,
        use_cpu=True,
        bf16=False,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        **defaults | settings,
    )
    trainer = GRPOTrainer(
        scripted_model(tokenizer, reply),
        args=config,
        processing_class=tokenizer,
        train_dataset=environments.dataset(rows),
        environment_factory=environments,
        reward_funcs=[environments.reward, *rewards],
        callbacks=list(callbacks),
    )
    trainer.train()
    return trainer


def main(address, name):
    rank = int(os.environ.get("RANK", 0))
    player = Player(seed=rank, abilities=[0.5])
    batches = []

    def reply(prompt):
        move = re.fullmatch(r"combine (\S+) (\S+) (\S+)", player.move(prompt))
        return tool_call("combine", left=move[1], operator=move[2], right=move[3]) if move else "Ok"

    def note(environments, **_):
        batches.append([each.episode.facts for each in environments])
        return [None] * len(environments)

    environments = Environments(rigline.connect(address).curriculum(name))
    epochs = EpochCallback(environments, every=1, max_steps=3000)
    trainer = train(
        environments,
        tokenizer_with_tools(),
        reply,
        callbacks=[epochs],
        rewards=[note],
        per_device_train_batch_size=2,
        max_steps=2,
        ddp_backend="gloo",
    )
    seen = {
        "batches": batches,
        "log": trainer.state.log_history,
        "accepted": [len(report.accepted) for report in epochs.reports],
    }
    Path(f"{rank}.json").write_text(json.dumps(seen), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
