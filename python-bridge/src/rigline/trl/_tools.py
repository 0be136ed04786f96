"""An environment's tools as methods, from whose hints and docstrings TRL makes schemas."""

from __future__ import annotations

import inspect
import json
import keyword
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import reduce
from operator import or_
from typing import Any, Literal

Tool = Mapping[str, Any]

TEXT_TOOL: Tool = {
    "name": "act",
    "description": "Take one action.",
    "parameters": {
        "properties": {"command": {"type": "string", "description": "The action, as text."}},
        "required": ["command"],
    },
}

_TYPES: dict[str, Any] = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list,
    "object": dict,
    "null": type(None),
}
# Transformers would read these as the start of a section.
_HEADINGS = re.compile(r"(Args|Returns|Raises|\((?i:choices)):")
_SAID_BY_HINTS = {"type", "enum", "description", "title"}
# TRL calls the first two itself, and the model must not be offered a way to close anything of ours.
_RESERVED = ("reset", "get_reward", "close", "episode")


def tool_methods(tools: Iterable[Tool]) -> dict[str, Callable[..., str]]:
    """By attribute name. The model sees each method's `__name__`, which is the tool's own."""
    methods: dict[str, Callable[..., str]] = {}
    for tool in tools:
        name = tool["name"]
        attribute = f"tool_{name}" if name in _RESERVED or name.startswith("_") else name
        methods[_identifier(attribute, methods)] = _method(tool)
    return methods


def action_of(tool: Tool, arguments: Mapping[str, Any]) -> Any:
    """The action for a call as the model wrote it. The environment judges the arguments."""
    if tool is TEXT_TOOL:
        command = arguments.get("command")
        return command if isinstance(command, str) else json.dumps(arguments)
    names = _parameter_names(tool)
    own = {names.get(name, name): value for name, value in arguments.items()}
    return {"name": tool["name"], "arguments": own}


def _method(tool: Tool) -> Callable[..., str]:
    def call(self: Any, /, **arguments: Any) -> str:
        return str(self._act(action_of(tool, arguments)))

    required = tool["parameters"].get("required", ())
    parameters = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)]
    lines = []
    for name, own in _parameter_names(tool).items():
        schema = tool["parameters"]["properties"][own]
        schema = schema if isinstance(schema, Mapping) else {}
        default = inspect.Parameter.empty if own in required else None
        kind = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, kind, default=default, annotation=_hint(schema)))
        lines.append(f"    {name}: {_prose(_describe(own, schema))}")
    summary = _prose(tool["description"]) or f"Calls {tool['name']}."
    call.__name__ = call.__qualname__ = tool["name"]
    call.__doc__ = "\n".join([summary, "", "Args:", *lines]) if lines else summary
    call.__annotations__ = {each.name: each.annotation for each in parameters[1:]}
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return call


def _parameter_names(tool: Tool) -> dict[str, str]:
    """From the names that Python allows to the tool's own."""
    names: dict[str, str] = {}
    for own in tool["parameters"].get("properties", {}):
        names[_identifier(own, {"self", *names})] = own
    return names


def _identifier(text: str, taken: Collection[str]) -> str:
    name = re.sub(r"\W", "_", text, flags=re.ASCII)
    name = name if name.isidentifier() else f"x{name}"
    while name in taken or keyword.iskeyword(name):
        name += "_"
    return name


def _hint(schema: Mapping[str, Any]) -> Any:
    choices = schema.get("enum")
    if choices and all(isinstance(choice, str | int | float) for choice in choices):
        return Literal[tuple(choices)]
    kinds = schema.get("type", [])
    hints = [_TYPES[kind] for kind in ([kinds] if isinstance(kinds, str) else kinds)]
    return reduce(or_, hints) if hints else Any


def _describe(name: str, schema: Mapping[str, Any]) -> str:
    """What a type hint cannot say, such as bounds and nested fields, is said in words."""
    rest = {key: value for key, value in schema.items() if key not in _SAID_BY_HINTS}
    description = schema.get("description", "").strip() or f"The {name}."
    return f"{description} Schema: {json.dumps(rest)}" if rest else description


def _prose(text: str) -> str:
    return _HEADINGS.sub(r"\1 -", " ".join(text.split()))
