"""A language model as a policy, and what calls to models used."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any

from rigline._arguments import optional_integer, text
from rigline._client.results import ModelUsage
from rigline._wire.messages import pb

__all__ = ["LLMAgent", "ModelUsage"]


@dataclass(frozen=True)
class LLMAgent:
    """A policy that the server plays by calling a language model.

    `model` is "provider/name". It and `url` default to the server's RIGLINE_MODEL and
    RIGLINE_MODEL_URL. With `tools=False` the model acts by text alone. It sees the task and its
    last `history` steps.

    With a data folder, a provider's own model is answered from the cache. A model at a URL may
    have been trained, so it is not, unless `cache=True`. `cache=False` skips the cache for any.
    """

    model: str | None = None
    url: str | None = None
    system_prompt: str | None = None
    _: KW_ONLY
    tools: bool = True
    history: int | None = None
    cache: bool | None = None

    def __post_init__(self) -> None:
        for name in ("model", "url", "system_prompt"):
            if getattr(self, name) is not None:
                text(name, getattr(self, name))
        optional_integer("history", self.history)

    def _message(self) -> Any:
        return pb.LlmAgent(
            model=pb.ModelRef(model=self.model, url=self.url),
            system_prompt=self.system_prompt,
            text_only=not self.tools,
            history=optional_integer("history", self.history),
            skip_cache=self.cache is not None and not self.cache,
            cache=bool(self.cache),
        )
