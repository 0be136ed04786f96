"""The same model and problems under TRL's GRPOTrainer, by the recipe of docs/llm-trainers.md."""

import json
import tempfile
from pathlib import Path
from random import Random
from typing import Any

from tokenizers import Tokenizer, decoders, models
from transformers import (
    GPTNeoXConfig,
    GPTNeoXForCausalLM,
    PreTrainedTokenizerFast,
    PrinterCallback,
    TrainerCallback,
)
from trl import GRPOConfig, GRPOTrainer

import rigline
from rigline.trl import EpochCallback, Questions

from .model import END, HEADS, LAYERS, MAX_TOKENS, PAD, VOCABULARY, WIDTH, Transformer
from .tasks import Task
from .training import GROUP_SIZE, GROUPS, LEARNING_RATE

QUESTIONS = 20_000


def tokenizer() -> Any:
    characters = Tokenizer(models.BPE({each: id for id, each in enumerate(VOCABULARY)}, []))
    characters.decoder = decoders.Fuse()
    return PreTrainedTokenizerFast(
        tokenizer_object=characters,
        pad_token=VOCABULARY[PAD],
        eos_token=VOCABULARY[END],
        chat_template="^{{ messages[-1].content }}=",
    )


def as_gpt_neox(model: Transformer) -> Any:
    """The two share their weights, so training one trains the other."""
    config = GPTNeoXConfig(
        vocab_size=len(VOCABULARY),
        hidden_size=WIDTH,
        intermediate_size=4 * WIDTH,
        num_hidden_layers=LAYERS,
        num_attention_heads=HEADS,
        max_position_embeddings=MAX_TOKENS,
        rotary_pct=1.0,
        use_parallel_residual=False,
        bos_token_id=None,
        pad_token_id=PAD,
        eos_token_id=END,
    )
    copy, weights = GPTNeoXForCausalLM(config), model.state_dict()
    copy.get_output_embeddings().weight.data = weights.pop("embed_out.weight")
    copy.gpt_neox.load_state_dict(weights, assign=True)
    return copy


class TokenBudget(TrainerCallback):
    def __init__(self, tokens: int) -> None:
        self._tokens = tokens

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        control.should_training_stop |= state.num_input_tokens_seen >= self._tokens


def train(model: Transformer, task: Task, seed: int, every: int | None) -> int:
    """Spends the task's budget, and returns the tokens. With no `every`, no epoch ever ends."""
    characters, random = tokenizer(), Random(f"questions {seed}")
    problems = [task.problem(task.hard_level, random) for _ in range(QUESTIONS)]
    rows = [
        {"question": each.question, "solution": each.solution, "answer": each.answer}
        for each in dict.fromkeys(problems)
    ]
    with tempfile.TemporaryDirectory() as folder, rigline.serve() as rig:
        file = Path(folder, "questions.jsonl")
        file.write_text("\n".join(map(json.dumps, rows)))
        curriculum = rig.curriculum("trl", f"qa:{file}", env_kwargs={"instruction": ""}, seed=seed)
        questions = Questions(curriculum, characters)
        config = GRPOConfig(
            output_dir=folder,
            seed=seed,
            max_steps=task.budget,
            num_generations=GROUP_SIZE,
            per_device_train_batch_size=GROUPS * GROUP_SIZE,
            max_completion_length=task.reply_tokens,
            learning_rate=LEARNING_RATE,
            lr_scheduler_type="constant",
            use_cpu=True,
            bf16=False,
            gradient_checkpointing=False,
            disable_tqdm=True,
            save_strategy="no",
            report_to="none",
        )
        epochs = [EpochCallback(questions, every=every)] if every else []
        trainer = GRPOTrainer(
            as_gpt_neox(model),
            args=config,
            processing_class=characters,
            train_dataset=questions.dataset(),
            reward_funcs=questions.reward,
            callbacks=[TokenBudget(task.budget), *epochs],
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    return int(trainer.state.num_input_tokens_seen)
