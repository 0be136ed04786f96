"""The agent loop. verl's workers import it by the name that `configure` writes."""

from __future__ import annotations

import asyncio
from typing import Any
from uuid import uuid4

from verl.experimental.agent_loop.agent_loop import AgentLoopBase, AgentLoopOutput
from verl.utils.profiler import simple_timer

from rigline._errors import invalid
from rigline._trainers.prefixes import after_prefix, opening
from rigline._trainers.rollouts import shared_rollouts


class AgentLoop(AgentLoopBase):
    """One rollout. Only the tokens that the model generated are in its loss mask."""

    def __init__(
        self, address: str, curriculum: str, turns: int, every: int, held_out: bool, **verl: Any
    ) -> None:
        super().__init__(**verl)
        self._rollouts = shared_rollouts(address, curriculum, turns, every, held_out)
        self._held_out = held_out
        self._request = uuid4().hex
        self._sampling: dict[str, Any] = {}
        self._messages: list[dict[str, str]] = []
        self._tokens: list[int] = []
        # These two cover the tokens after the prompt.
        self._mask: list[int] = []
        self._logprobs: list[float] | None = None
        self._metrics: dict[str, float] = {}
        self._fields: dict[str, Any] = {}

    async def run(self, sampling_params: dict[str, Any], **row: Any) -> Any:
        self._sampling = sampling_params
        key = row["index" if self._held_out else "uid"]
        group = await asyncio.to_thread(self._rollouts.group, str(key))
        outcome = await self._rollouts.play(group, self._ask)
        split, limit = len(self._tokens) - len(self._mask), self.rollout_config.response_length
        facts = {"acc": outcome.won, "prefix": bool(group.prefix), "fault": bool(outcome.fault)}
        return AgentLoopOutput(
            prompt_ids=self._tokens[:split],
            response_ids=self._tokens[split:][:limit],
            response_mask=[0 if outcome.fault else each for each in self._mask[:limit]],
            response_logprobs=self._logprobs[:limit] if self._logprobs else None,
            reward_score=outcome.reward,
            num_turns=len(self._messages),
            metrics=self._metrics,
            extra_fields=self._fields
            | {"reward_extra_info": {name: float(fact) for name, fact in facts.items()}},
        )

    async def _ask(self, message: str, prefix: str) -> str | None:
        messages = [*self._messages, {"role": "user", "content": message}]
        limit = self.rollout_config.response_length
        if self._messages:
            merged, mask, logprobs = await self.ct_merge_context_msg(
                self._messages, messages, self._tokens, self._mask, self._logprobs
            )
            if len(mask) >= limit:
                return None
            self._tokens, self._mask, self._logprobs = merged.token_ids, mask, logprobs
        else:
            self._tokens = await self._prompt_tokens(messages, prefix)
        room = limit - len(self._mask)
        with simple_timer("generate_sequences", self._metrics):
            output = await self.server_manager.generate(
                request_id=self._request,
                prompt_ids=self._tokens,
                sampling_params=self._sampling | {"max_tokens": room},
            )
        merged, self._mask, self._logprobs = await self.ct_merge_assistant_token(
            self._tokens,
            output.token_ids,
            self._mask,
            (self._logprobs or []) if output.log_probs else None,
            assistant_logprobs=output.log_probs or None,
        )
        self._tokens = merged.token_ids
        # verl judges how stale a rollout is by the oldest weights that wrote part of it.
        oldest = {key: self._fields[key] for key in self._fields.keys() & {"min_global_steps"}}
        self._fields = output.extra_fields | oldest
        generated = self.tokenizer.decode(output.token_ids[:room], skip_special_tokens=True)
        self._messages = [*messages, {"role": "assistant", "content": opening(prefix) + generated}]
        return after_prefix(prefix, generated)

    async def _prompt_tokens(self, messages: list[dict[str, str]], prefix: str) -> list[int]:
        tokens: list[int] = await asyncio.to_thread(
            self.continuous_token_builder.build_initial_tokens, messages
        )
        tokens = [*tokens, *self.tokenizer.encode(opening(prefix), add_special_tokens=False)]
        if len(tokens) > self.rollout_config.prompt_length:
            raise invalid(
                f"A prompt has {len(tokens)} tokens, its prefix included, but verl allows "
                f"{self.rollout_config.prompt_length}. Raise data.max_prompt_length."
            )
        return tokens
