"""An EnvHarness `ActionableEnv`, as an agent environment. Only the user imports EnvHarness."""

import copy
import dataclasses
import inspect
import sys
from collections.abc import Mapping
from enum import Enum
from types import SimpleNamespace
from typing import Any

import numpy as np

from rigline._adapters.envharness_tasks import task_list
from rigline.environment import AgentEnvironment, Observation, Reset, Step, Tool, ToolCall, Verdict

_METHODS = ("reset", "step", "observe", "evaluate", "get_env_state")
#: What EnvHarness's bridges put under `info["error"]` when an action never reached the world.
_REFUSALS = ("unknown_tool", "bad_args", "bad_path", "empty_action", "empty_code", "empty_command")
_BREAKDOWN = "no_container"


def is_actionable(kind: object) -> bool:
    """Whether this class has an `ActionableEnv`'s methods."""
    return isinstance(kind, type) and all(callable(getattr(kind, name, None)) for name in _METHODS)


class Actionable(AgentEnvironment):
    """`reset_options` go under each reset's own, since EnvHarness's bridges are set up by them."""

    def __init__(self, env: Any, reset_options: Mapping[str, Any]) -> None:
        self._env = env
        self._reset_options = reset_options
        self._action = getattr(sys.modules.get("envharness.core.types"), "Action", SimpleNamespace)
        self.tools = _tools(env)
        self.takes_any_tool = not self.tools
        self._text_slot = _text_slot(self.tools)
        listed = task_list(env, reset_options)
        self.tasks, self.warnings, self._starts = listed.tasks, listed.warnings, listed.starts

    def reset(self, seed: int | None, task: str | None, options: dict[str, Any]) -> Reset:
        seed, chosen = (seed, {}) if task is None else self._starts[task]
        response = self._env.reset(seed=seed, options={**self._reset_options, **chosen, **options})
        return Reset(*self._seen(response.observation), info=_plain(response.info))

    def step(self, action: str | ToolCall) -> Step:
        if isinstance(action, str) and self.takes_any_tool:
            action = ToolCall(action)
        elif isinstance(action, str):
            if self._text_slot is None:
                names = ", ".join(tool.name for tool in self.tools)
                now = self.observe()
                return Step(
                    f"Call one of the tools: {names}.\n\n{now.text}", now.data, invalid=True
                )
            name, argument = self._text_slot
            action = ToolCall(name, {argument: action})
        response = self._env.step(self._action(name=action.name, kwargs=dict(action.arguments)))
        if response.info.get("error") == _BREAKDOWN:
            raise RuntimeError(response.observation.text)
        return Step(
            *self._seen(response.observation),
            reward=response.reward,
            terminated=response.terminated,
            truncated=response.truncated,
            invalid=response.info.get("error") in _REFUSALS,
            info=_plain(response.info),
        )

    def verify(self) -> Verdict:
        result = self._env.evaluate()
        return Verdict(bool(result.success), float(result.score))

    def state_view(self) -> Any:
        return _plain(self._env.get_env_state())

    def valid_actions(self) -> list[str] | None:
        return self._commands

    def observe(self) -> Observation:
        return Observation(*self._seen(self._env.observe()))

    def render(self) -> str:
        return self.observe().text

    def close(self) -> None:
        if hasattr(self._env, "close"):
            self._env.close()

    def _seen(self, observation: Any) -> tuple[str, Any]:
        data = _plain(observation.data) or {}
        commands = data.get("admissible_commands") if self._text_slot else None
        self._commands = commands if isinstance(commands, list) else None
        return observation.text, data


def _tools(env: Any) -> list[Tool]:
    schemas = env.tool_schemas() if hasattr(env, "tool_schemas") else []
    # A harness, such as `Rules`, declares no tools of its own.
    if not schemas and is_actionable(type(getattr(env, "inner", None))):
        return _tools(env.inner)
    classes = {tool.name or tool.__name__: tool for tool in getattr(env, "tool_registry", ())}
    functions = [schema.get("function", schema) for schema in schemas]
    return [
        Tool(each["name"], each.get("description", ""), _schema(each, classes.get(each["name"])))
        for each in functions
    ]


def _schema(function: dict[str, Any], tool: Any) -> Any:
    """EnvHarness lists `**kwargs` as required, and calls any type that it does not know a string.

    It never checks a call against that, so such a schema would refuse calls that work there.
    """
    schema = copy.deepcopy(function.get("parameters")) or {"type": "object"}
    properties = schema.get("properties", {})
    parameters = inspect.signature(tool.invoke).parameters if hasattr(tool, "invoke") else {}
    for name in properties.keys() & parameters.keys():
        parameter = parameters[name]
        if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            del properties[name]
            schema["required"] = [each for each in schema.get("required", []) if each != name]
        elif properties[name] == {"type": "string"} and parameter.annotation not in (str, "str"):
            properties[name] = {}
    return schema


def _text_slot(tools: Any) -> tuple[str, str] | None:
    """Where plain text goes, if the one tool has one argument, which is a string."""
    properties = (tools[0].parameters or {}).get("properties", {}) if len(tools) == 1 else {}
    if [each.get("type", "string") for each in properties.values()] != ["string"]:
        return None
    return tools[0].name, next(iter(properties))


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, bool | int | float | str | np.ndarray | np.generic):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=repr)
    if isinstance(value, Enum):
        return _plain(value.value)
    if dataclasses.is_dataclass(value):
        return {each.name: _plain(getattr(value, each.name)) for each in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return _plain(value.model_dump())
    # A default repr holds an address, which would differ between replays.
    return f"<{type(value).__name__}>" if " at 0x" in (text := str(value)) else text
