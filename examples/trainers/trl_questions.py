"""GRPO with TRL on a file of questions, with prefixes of their solutions as lessons.

The defaults take a few steps on a CPU, to show the parts at work. To learn anything, use longer
completions, more groups in a batch and many more steps.
"""

import argparse
import json

from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOConfig, GRPOTrainer

import rigline
from rigline.trl import EpochCallback, Questions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="questions with worked solutions, such as GSM8K's")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--every", type=int, default=2, help="steps in an epoch")
    parser.add_argument("--groups", type=int, default=2, help="questions in a step")
    parser.add_argument("--group-size", type=int, default=4)
    parser.add_argument("--completion-tokens", type=int, default=32)
    arguments = parser.parse_args()

    model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype="float32")
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    config = GRPOConfig(
        output_dir="runs/trl",
        max_steps=arguments.steps,
        num_generations=arguments.group_size,
        per_device_train_batch_size=arguments.groups * arguments.group_size,
        max_completion_length=arguments.completion_tokens,
        bf16=False,
        gradient_checkpointing=False,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
    )
    with rigline.serve() as rig:
        curriculum = rig.curriculum("questions", env=f"qa:{arguments.file}")
        questions = Questions(curriculum, tokenizer)
        trainer = GRPOTrainer(
            model,
            args=config,
            processing_class=tokenizer,
            train_dataset=questions.dataset(),
            reward_funcs=questions.reward,
            callbacks=[EpochCallback(questions, every=arguments.every)],
        )
        trainer.train()
    print(json.dumps([entry for entry in trainer.state.log_history if "reward" in entry]))


if __name__ == "__main__":
    main()
