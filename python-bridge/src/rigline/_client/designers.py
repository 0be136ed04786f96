"""The designers and their options."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class SearchDesigner:
    """The default designer, which needs no model, with options for `curriculum(designer=)`.

    Args:
        objective: "band", or a weakness to red-team: the kind of a finding, such as "stops_early",
            or a family of harder lessons, such as "noise".
        band: The success rates that a lesson may have.
        harder: False leaves mastered tasks as they are. Beside a trainer, harder lessons get only
            a small probe unless this is True or the objective asks for them.

    Example:
        >>> designer = rigline.SearchDesigner(objective="noise", band=(0.3, 0.7))
    """

    objective: str | None = None
    band: tuple[float, float] | None = None
    harder: bool | None = None


@dataclass(frozen=True)
class LLMDesigner:
    """A language model that writes lessons, for `curriculum(designer=)`.

    Args:
        model: "provider/name". By default it is the server's RIGLINE_MODEL.
        url: The model's endpoint. By default it is the server's RIGLINE_MODEL_URL.
        objective: "band", or a weakness to red-team, in words.
        instructions: Your own guidance for the model, such as which lessons to avoid or which
            tasks to skip, in at most 20,000 characters.
        band: The success rates that a lesson may have.
        effort: How hard the model thinks, in its provider's words, such as "low" or "high".
        temperature: The sampling temperature. By default it is the provider's.
        max_output_tokens: The limit for each reply, thinking included, 32,768 by default.
        context_tokens: How many tokens a prompt and its reply may have together.
        extra_body: Fields to merge into each request. A value of None removes a field.

    Example:
        >>> designer = rigline.LLMDesigner("anthropic/MODEL", objective="It gives up too early.")
    """

    model: str | None = None
    url: str | None = None
    _: KW_ONLY
    objective: str | None = None
    instructions: str | None = None
    band: tuple[float, float] | None = None
    effort: str | None = None
    temperature: float | None = None
    max_output_tokens: int | None = None
    context_tokens: int | None = None
    extra_body: Mapping[str, Any] | None = field(default=None, hash=False)
