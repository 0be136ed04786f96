"""The model under training as the rigger's policy: prompted, sampled and limited as TRL does it."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from typing import Any

import torch
from trl.chat_template_utils import parse_response

from rigline._wire.tensors import Array
from rigline.trl._environments import Environments
from rigline.trl._tools import action_of

# A policy cannot end an episode, so one that the model has left is played out with this.
_NO_ACTION = ""


@dataclass
class _Conversation:
    messages: list[Any]
    prompt_tokens: int | None = None
    replies: int = 0
    calls: deque[Any] = field(default_factory=deque)
    waiting_tool: str | None = None
    has_stopped: bool = False

    def answer(self, name: str, text: str) -> None:
        self.messages.append({"role": "tool", "name": name, "content": text})


class ModelPolicy:
    def __init__(self, environments: Environments, model: Any, tokenizer: Any, config: Any) -> None:
        self._environments = environments
        self._model = model
        self._tokenizer = getattr(tokenizer, "tokenizer", tokenizer)
        self._config = config
        self._tools = {tool["name"]: tool for tool in environments._tools}
        # In the order in which TRL lists them.
        self._methods = [method for _, method in sorted(environments._methods.items())]
        self._conversations: dict[int, _Conversation] = {}

    def act(self, observations: Any, lanes: Array, episode_starts: Array, /) -> list[Any]:
        playing = []
        for text, lane, is_new in zip(observations["text"], lanes, episode_starts, strict=True):
            if is_new:
                self._conversations[lane] = _Conversation(self._environments._messages(text))
            conversation = self._conversations[lane]
            if conversation.waiting_tool is not None:
                conversation.answer(conversation.waiting_tool, text)
                conversation.waiting_tool = None
            playing.append(conversation)
        while silent := [each for each in playing if self._needs_reply(each)]:
            size = self._config.per_device_train_batch_size * self._config.steps_per_generation
            for first in range(0, len(silent), size):
                self._reply(silent[first : first + size])
        return [self._next_action(each) for each in playing]

    def _needs_reply(self, conversation: _Conversation) -> bool:
        calls = conversation.calls
        while calls and calls[0]["name"] not in self._tools:
            name = calls.popleft()["name"]
            conversation.answer(name, str({"error": f"Tool {name} not found."}))
        return not calls and not conversation.has_stopped

    def _next_action(self, conversation: _Conversation) -> Any:
        if not conversation.calls:
            return _NO_ACTION
        call = conversation.calls.popleft()
        conversation.waiting_tool = call["name"]
        return action_of(self._tools[call["name"]], call["arguments"])

    def _reply(self, conversations: list[_Conversation]) -> None:
        asked = []
        for conversation in conversations:
            prompt = self._encode(conversation.messages)
            if (room := self._room(conversation, len(prompt))) > 0:
                asked.append((conversation, prompt, room))
            else:
                conversation.has_stopped = True
        if not asked:
            return
        replies = self._generate([each[1] for each in asked], max(each[2] for each in asked))
        for (conversation, prompt, room), tokens in zip(asked, replies, strict=True):
            reply = parse_response(self._tokenizer, tokens[:room], prompt, self._methods)
            calls = [call["function"] for call in reply.get("tool_calls") or ()]
            conversation.messages.append(reply)
            conversation.calls.extend(call for call in calls if isinstance(call["arguments"], dict))
            conversation.replies += 1
            conversation.has_stopped = not conversation.calls

    def _room(self, conversation: _Conversation, length: int) -> int:
        """The tokens that the model may still write. TRL's limit covers tools' answers too."""
        config = self._config
        if conversation.replies >= (config.max_tool_calling_iterations or float("inf")):
            return 0
        conversation.prompt_tokens = conversation.prompt_tokens or length
        limit = conversation.prompt_tokens + config.max_completion_length
        context = getattr(self._model.config.get_text_config(), "max_position_embeddings", limit)
        return int(min(limit, context) - length)

    def _encode(self, messages: list[Any]) -> list[int]:
        encoded = self._tokenizer.apply_chat_template(
            messages,
            tools=self._methods,
            add_generation_prompt=True,
            return_dict=True,
            **(self._config.chat_template_kwargs or {}),
        )
        return list(encoded["input_ids"])

    def _generate(self, prompts: list[list[int]], most_tokens: int) -> list[list[int]]:
        tokenizer, model, config = self._tokenizer, self._model, self._config
        batch = tokenizer.pad({"input_ids": prompts}, padding_side="left", return_tensors="pt")
        declared = model.generation_config.eos_token_id or []
        stops = [tokenizer.eos_token_id, *([declared] if isinstance(declared, int) else declared)]
        sampled_by = ("temperature", "top_p", "top_k", "min_p", "repetition_penalty")
        settings = {
            "do_sample": True,
            "use_cache": True,
            "pad_token_id": tokenizer.pad_token_id,
            "eos_token_id": stops,
            **{name: getattr(config, name) for name in sampled_by},
            **(config.generation_kwargs or {}),
            "max_new_tokens": most_tokens,
        }
        with torch.no_grad():
            written = model.generate(**batch.to(model.device), **settings)
        replies = written[:, batch["input_ids"].shape[1] :].tolist()
        return [_up_to_a_stop(tokens, stops) for tokens in replies]


def _up_to_a_stop(tokens: list[int], stops: list[int]) -> list[int]:
    last = next((index for index, token in enumerate(tokens) if token in stops), len(tokens))
    return tokens[: last + 1]
