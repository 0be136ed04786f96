"""A language model's name and settings, as the protocol's message."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from rigline._arguments import integer, number, plain_json, text
from rigline._errors import invalid
from rigline._wire.messages import pb

_Value = TypeVar("_Value")


def model_message(caller: object) -> pb.ModelRef:
    """Reads the fields that `LLMAgent` and `LLMDesigner` share."""

    def given(name: str, check: Callable[[str, Any], _Value]) -> _Value | None:
        value = getattr(caller, name)
        return None if value is None else check(name, value)

    return pb.ModelRef(
        model=given("model", text),
        url=given("url", text),
        effort=given("effort", text),
        temperature=given("temperature", number),
        max_output_tokens=given("max_output_tokens", integer),
        context_tokens=given("context_tokens", integer),
        extra_body_json=given("extra_body", _json_object),
    )


def _json_object(name: str, value: Any) -> str:
    if not isinstance(value, Mapping):
        raise invalid(f"{name} must be a dict, got {value!r:.200}.")
    return plain_json(name, dict(value))
