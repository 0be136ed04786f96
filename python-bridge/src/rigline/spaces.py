"""The spaces that Gymnasium lacks."""

from __future__ import annotations

import string
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from gymnasium.spaces import Space, Text

__all__ = ["AgentAction", "AnyText", "Json"]


class _Words(Space[Any]):
    """A space that cannot be flattened, and whose samples are random words."""

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        return "".join(self.np_random.choice(list(string.ascii_lowercase), size=8))


def _is_json(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_json(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(_is_json(item) for item in value)
    return value is None or isinstance(value, str | int | float)


class AnyText(_Words, Text):
    """Any string, of any length. A custom space of strings, such as MiniGrid's, arrives as this.

    Args:
        seed: Seeds `sample`.

    Example:
        >>> "go to the key" in rigline.spaces.AnyText()
        True
    """

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(sys.maxsize, min_length=0, seed=seed)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AnyText)

    def __repr__(self) -> str:
        return "AnyText()"


class Json(_Words):
    """Any JSON value.

    Args:
        seed: Seeds `sample`.

    Example:
        >>> {"items": [1, None]} in rigline.spaces.Json()
        True
    """

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(seed=seed)

    def contains(self, x: Any) -> bool:
        return _is_json(x)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Json)

    def __repr__(self) -> str:
        return "Json()"


class AgentAction(_Words):
    """A string, or a tool call `{"name": str, "arguments": {...}}`.

    Args:
        tools: Dicts of "name", "description" and "parameters", a JSON Schema. Kept as `tools`.
        seed: Seeds `sample`.

    Example:
        >>> {"name": "look", "arguments": {}} in rigline.spaces.AgentAction([{"name": "look"}])
        True
    """

    def __init__(self, tools: Iterable[Mapping[str, Any]] = (), seed: int | None = None) -> None:
        super().__init__(seed=seed)
        self.tools: list[dict[str, Any]] = [
            {"description": "", "parameters": {}, **tool} for tool in tools
        ]

    def contains(self, x: Any) -> bool:
        if not isinstance(x, dict):
            return isinstance(x, str)
        arguments = x.get("arguments")
        return isinstance(x.get("name"), str) and isinstance(arguments, dict) and _is_json(x)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AgentAction) and self.tools == other.tools

    def __repr__(self) -> str:
        return f"AgentAction({[tool['name'] for tool in self.tools]})"
