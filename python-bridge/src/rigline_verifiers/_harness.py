"""The taskset's default harness. Without one, verifiers would give the model a shell."""

from __future__ import annotations

from typing import Any

import verifiers.v1 as vf
from openai import APIError, AsyncOpenAI
from verifiers.v1.dialects.chat import message_to_wire


class ChatHarness(vf.Harness[vf.HarnessConfig]):
    """Asks the model for one reply in each turn. It has no tools, and starts no process."""

    APPENDS_SYSTEM_PROMPT = True
    SUPPORTS_RESUME = True
    EXECUTES_CODE = False
    NEEDS_CONTAINER = False

    async def launch(
        self,
        ctx: Any,
        trace: Any,
        runtime: Any,
        endpoint: str,
        secret: str,
        mcp_urls: dict[str, str],
        data: Any,
    ) -> Any:
        system, conversation = self.resolve_prompt(data)
        messages = [{"role": "system", "content": system}] if system else []
        messages += map(message_to_wire, conversation)
        # verifiers has its own time limits and retries.
        client = AsyncOpenAI(base_url=endpoint, api_key=secret, timeout=None, max_retries=0)
        async with client:
            try:
                await client.chat.completions.create(model=ctx.model, messages=messages)
            except APIError as error:
                # A limit of verifiers' own also refuses the request, and it knows which this was.
                return vf.ProgramResult(exit_code=1, stdout="", stderr=str(error))
        return vf.ProgramResult(exit_code=0, stdout="", stderr="")
