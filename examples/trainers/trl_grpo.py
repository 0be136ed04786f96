"""GRPO with TRL on a game24 curriculum that the model under training shapes.

The defaults take a few steps on a CPU, to show the parts at work. To learn the game, use a model
that can call tools, longer completions, and many more steps and tasks.
"""

import argparse
import json
from typing import Any

from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOConfig, GRPOTrainer
from trl.chat_template_utils import qwen3_template, supports_tool_calling

import rigline
from rigline.trl import Environments, EpochCallback

# For a model such as SmolLM2, whose own chat template leaves tools out.
CHAT_TEMPLATE = """\
{%- for message in messages -%}
{{ '<|im_start|>' + message.role.replace('tool', 'user') + '\\n' + (message.content or '') }}
{%- if loop.first and tools %} Tools:
{%- for tool in tools %} {{ tool.function.name }}\
({{ tool.function.parameters.properties | join(', ') }}){% endfor %}
{%- endif %}
{%- for call in message.tool_calls or [] -%}
<tool_call>{"name": {{ call.function.name | tojson }}, \
"arguments": {{ call.function.arguments | tojson }}}</tool_call>
{%- endfor -%}
{{ '<|im_end|>\\n' }}
{%- endfor -%}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif -%}
"""


def example(numbers: str, left: int, operator: str, right: int) -> list[dict[str, Any]]:
    call = {"name": "combine", "arguments": {"left": left, "operator": operator, "right": right}}
    return [
        {"role": "user", "content": f"Numbers left: {numbers}"},
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"type": "function", "function": call}],
        },
    ]


PROMPT: list[dict[str, Any]] = [
    {"role": "system", "content": "Make 24. Answer with one tool call."},
    *example("2, 3, 5, 9", 2, "+", 3),
    *example("4, 6, 7, 8", 4, "*", 6),
]
# A model this small hardly ever wins, so it is also paid for each legal move.
LEGAL_MOVE_BONUS = {"contract": {"use": "text_bonus", "find": r"\d = ", "bonus": 0.1}}
# It would copy the moves in the game's help.
HIDE_HELP = {"contract": {"use": "redact_observation", "find": r"\nCommands:.*", "replacement": ""}}
WRAPPERS: list[Any] = [LEGAL_MOVE_BONUS, HIDE_HELP]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("--every", type=int, default=1, help="steps in an epoch")
    parser.add_argument("--group-size", type=int, default=4)
    parser.add_argument("--completion-tokens", type=int, default=40)
    parser.add_argument("--tasks", type=int, default=1, help="tasks in a round of the rigger")
    parser.add_argument("--round-steps", type=int, default=150, help="the budget of each round")
    parser.add_argument("--layers", type=int, default=2, help="how many of the last to train")
    arguments = parser.parse_args()

    model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype="float32")
    model.requires_grad_(False)
    model.model.layers[-arguments.layers :].requires_grad_(True)
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    if not supports_tool_calling(tokenizer):
        tokenizer.chat_template, tokenizer.response_template = CHAT_TEMPLATE, qwen3_template
    config = GRPOConfig(
        output_dir="runs/trl",
        max_steps=arguments.steps,
        num_generations=arguments.group_size,
        per_device_train_batch_size=arguments.group_size,
        max_completion_length=arguments.completion_tokens,
        bf16=False,
        gradient_checkpointing=False,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
    )
    round_size = {"tasks_per_round": arguments.tasks, "held_out_episodes": arguments.tasks}
    with rigline.serve() as rig:
        curriculum = rig.curriculum("game24", env="game24", wrappers=WRAPPERS, **round_size)
        environments = Environments(curriculum, prompt=PROMPT)
        epochs = EpochCallback(environments, every=arguments.every, max_steps=arguments.round_steps)
        trainer = GRPOTrainer(
            model,
            args=config,
            processing_class=tokenizer,
            train_dataset=environments.dataset(),
            environment_factory=environments,
            reward_funcs=environments.reward,
            callbacks=[epochs],
        )
        trainer.train()
    for report in epochs.reports:
        print(report)
    print(json.dumps([entry for entry in trainer.state.log_history if "reward" in entry]))


if __name__ == "__main__":
    main()
