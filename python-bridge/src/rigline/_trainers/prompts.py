"""Prompts and actions for trainers that take a reply back as plain text."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from rigline._errors import invalid
from rigline._wire.tensors import Array

Projection: TypeAlias = Callable[[list[str]], tuple[Sequence[Any], Sequence[Any]]]

DEFAULT_PROMPT = "You are an agent in a text environment. Complete the task in few steps."
_HOW_TO_ACT = "You may think first. Then put your next action between <action> and </action>."
_HOW_TO_CALL = 'An action may be a call, {"name": ..., "arguments": {...}}, to one of these tools:'


class Transcript:
    """An episode's first observation, which holds the task, and its latest steps."""

    def __init__(self, opening: str, history: int) -> None:
        self._opening = opening
        self._latest: deque[str] = deque(maxlen=max(history, 1))
        self._shows_actions = history > 0
        self._steps = 0

    def add(self, action: Any, seen: str) -> None:
        self._steps += 1
        said = action if isinstance(action, str) else json.dumps(action)
        done = f"Action {self._steps}: {said}\n" if self._shows_actions else ""
        self._latest.append(f"{done}Observation {self._steps}: {seen}")

    def __str__(self) -> str:
        return "\n\n".join([self._opening, *self._latest])


@dataclass(frozen=True)
class Dialogue:
    """How prompts are written and replies are read."""

    prompt: str
    tools: Sequence[Mapping[str, Any]]
    history: int
    projection: Projection | None

    def ask(self, transcript: Transcript) -> str:
        tools = ["\n".join([_HOW_TO_CALL, *map(json.dumps, self.tools)])] if self.tools else []
        return "\n\n".join([self.prompt, *tools, str(transcript), _HOW_TO_ACT])

    def read(self, replies: Sequence[str], count: int) -> list[tuple[Any, bool]]:
        """Each reply's action, and whether it was well formed."""
        if isinstance(replies, str) or len(replies) != count:
            raise invalid(f"Expected a list of {count} replies, got {replies!r:.200}.")
        if self.projection is None:
            return [tagged_action(reply) for reply in replies]
        # verl-agent's projections write over the list that they are given.
        actions, valid = self.projection(list(replies))
        if not len(actions) == len(valid) == count:
            raise invalid(f"The projection must give {count} actions and as many valid flags.")
        return [(action, bool(flag)) for action, flag in zip(actions, valid, strict=True)]


def tagged_action(reply: str) -> tuple[Any, bool]:
    """The command or tool call between the reply's last tags, and whether there is one."""
    before, closed, _ = reply.rpartition("</action>")
    _, opened, command = before.rpartition("<action>")
    if not (opened and closed):
        return "", False
    command = command.strip()
    try:
        call = json.loads(command)
        # Whatever JSON allows but the wire does not, such as NaN, stays text.
        json.dumps(call, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        call = None
    if isinstance(call, dict) and isinstance(call.get("name"), str):
        arguments = call.get("arguments", {})
        if isinstance(arguments, dict):
            return {"name": call["name"], "arguments": arguments}, True
    return command, command != ""


class PromptedPolicy:
    """A function from prompts to replies, as a policy for the rigger."""

    def __init__(self, dialogue: Dialogue, generate: Callable[[list[str]], Sequence[str]]) -> None:
        self._dialogue = dialogue
        self._generate = generate
        self._transcripts: dict[int, Transcript] = {}
        self._actions: dict[int, Any] = {}

    def act(self, observations: Any, lanes: Array, episode_starts: Array, /) -> list[Any]:
        dialogue, transcripts = self._dialogue, self._transcripts
        for text, lane, is_new in zip(observations["text"], lanes, episode_starts, strict=True):
            if is_new:
                transcripts[lane] = Transcript(text, dialogue.history)
            else:
                transcripts[lane].add(self._actions[lane], text)
        replies = self._generate([dialogue.ask(transcripts[lane]) for lane in lanes])
        actions = [action for action, _ in dialogue.read(replies, len(lanes))]
        self._actions.update(zip(lanes, actions, strict=True))
        return actions
