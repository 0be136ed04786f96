"""Typed builders of wrapper sets. Each gives plain data, the same as in a YAML or JSON file."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from rigline._arguments import SuccessLike, plain_json
from rigline._client.client import Client, serve
from rigline._errors import RiglineError
from rigline._output import write_output
from rigline._wire.tagged_json import loads

Wrapper: TypeAlias = dict[str, Any]
Actions: TypeAlias = Sequence[Any] | NDArray[Any]


class Choice(TypedDict, total=False):
    """Some actions: by value, by an RE2 pattern, or by tool."""

    actions: Actions
    pattern: str
    tools: Sequence[str]


class Cost(Choice):
    """What each of some actions costs."""

    cost: float


def stage(
    actions: Actions | None = None,
    *,
    by_task: Mapping[str, Actions] | Mapping[int, Actions] | None = None,
    seed: int | None = None,
    task: str | None = None,
    reaches: str | None = None,
) -> Wrapper:
    """Replays actions after the reset, so that the episode starts elsewhere."""
    by_name = None if by_task is None else {str(key): each for key, each in by_task.items()}
    return {"stage": _set(actions=actions, by_task=by_name, seed=seed, task=task, reaches=reaches)}


def code(code: str) -> Wrapper:
    """A Contract of JavaScript or TypeScript. Indentation that all its lines share is removed."""
    return {"contract": {"code": textwrap.dedent(code.replace("\r\n", "\n")).lstrip("\n")}}


def chain(then: Sequence[Mapping[str, Any]], *, budget: int | None = None) -> Wrapper:
    """Runs further environments, each a `leg`, in the same episode, under one budget."""
    return {"chain": _set(then=then, budget=budget)}


def leg(
    env: str | None = None,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    success: SuccessLike | None = None,
    task: str | None = None,
    wrappers: Sequence[Mapping[str, Any]] | None = None,
    when: Literal["success", "failure", "always"] | None = None,
) -> dict[str, Any]:
    """One leg of a Chain. By default, it is the wrapped environment again."""
    return _set(
        env=env, env_kwargs=env_kwargs, success=success, task=task, wrappers=wrappers, when=when
    )


def block_actions(
    actions: Actions, *, reason: str | None = None, reward: float | None = None
) -> Wrapper:
    """Blocks actions by value."""
    return _contract("block_actions", locals())


def block_pattern(
    pattern: str, *, reason: str | None = None, reward: float | None = None
) -> Wrapper:
    """Blocks text actions and tool calls that hold a pattern."""
    return _contract("block_pattern", locals())


def block_tools(
    tools: Sequence[str], *, reason: str | None = None, reward: float | None = None
) -> Wrapper:
    """Blocks the calls of some tools, and text commands that start with their names."""
    return _contract("block_tools", locals())


def block_invalid(*, reason: str | None = None, reward: float | None = None) -> Wrapper:
    """Blocks actions that the environment does not list as valid now."""
    return _contract("block_invalid", locals())


def require_before(
    first: Choice,
    *,
    actions: Actions | None = None,
    pattern: str | None = None,
    tools: Sequence[str] | None = None,
    reason: str | None = None,
    reward: float | None = None,
) -> Wrapper:
    """Blocks the chosen actions until another has been carried out."""
    return _contract("require_before", locals())


def limit_uses(
    uses: int,
    *,
    actions: Actions | None = None,
    pattern: str | None = None,
    tools: Sequence[str] | None = None,
    reason: str | None = None,
    reward: float | None = None,
) -> Wrapper:
    """Blocks the chosen actions once they have been carried out a number of times."""
    return _contract("limit_uses", locals())


def remap_actions(pairs: Sequence[Sequence[Any]] | NDArray[Any]) -> Wrapper:
    """Replaces some actions with others."""
    return _contract("remap_actions", locals())


def sticky_actions(probability: float) -> Wrapper:
    """Sometimes repeats the last action in place of the agent's."""
    return _contract("sticky_actions", locals())


def rewrite_response(
    replacement: str,
    *,
    find: str | None = None,
    actions: Actions | None = None,
    pattern: str | None = None,
    tools: Sequence[str] | None = None,
    key: str | None = None,
) -> Wrapper:
    """Rewrites the text that answers an action; any action, unless some are chosen."""
    return _contract("rewrite_response", locals())


def transient_failure(
    probability: float,
    *,
    actions: Actions | None = None,
    pattern: str | None = None,
    tools: Sequence[str] | None = None,
    reason: str | None = None,
    reward: float | None = None,
) -> Wrapper:
    """Sometimes keeps an action from the environment; any action, unless some are chosen."""
    return _contract("transient_failure", locals())


def scale_reward(factor: float) -> Wrapper:
    """Multiplies each reward."""
    return _contract("scale_reward", locals())


def step_penalty(penalty: float) -> Wrapper:
    """Subtracts a cost from each step's reward."""
    return _contract("step_penalty", locals())


def clip_reward(*, min: float | None = None, max: float | None = None) -> Wrapper:
    """Keeps each reward within bounds."""
    return _contract("clip_reward", locals())


def action_bonus(
    bonus: float,
    *,
    times: int | None = None,
    actions: Actions | None = None,
    pattern: str | None = None,
    tools: Sequence[str] | None = None,
) -> Wrapper:
    """Adds to the reward when one of the chosen actions is carried out."""
    return _contract("action_bonus", locals())


def text_bonus(
    find: str, bonus: float, *, times: int | None = None, key: str | None = None
) -> Wrapper:
    """Adds to the reward when the text that answers an action holds a pattern."""
    return _contract("text_bonus", locals())


def max_steps(steps: int) -> Wrapper:
    """Truncates the episode after a number of steps."""
    return _contract("max_steps", locals())


def action_budget(
    budget: float, costs: Sequence[Cost], *, default_cost: float | None = None
) -> Wrapper:
    """Truncates the episode once the costs of its actions reach a budget."""
    return _contract("action_budget", locals())


def truncate_observation(
    characters: int, *, keep: Literal["start", "end"] | None = None, key: str | None = None
) -> Wrapper:
    """Cuts each text to a length."""
    return _contract("truncate_observation", locals())


def redact_observation(
    find: str, *, replacement: str | None = None, key: str | None = None
) -> Wrapper:
    """Hides a pattern in each observation's text and JSON data."""
    return _contract("redact_observation", locals())


def mask_observation(
    *,
    key: str | None = None,
    indices: Sequence[int] | NDArray[np.integer[Any]] | None = None,
    value: float | None = None,
) -> Wrapper:
    """Hides part of each observation."""
    return _contract("mask_observation", locals())


def observation_noise(std: float, *, key: str | None = None) -> Wrapper:
    """Adds Gaussian noise to Box observations, clipped to their bounds."""
    return _contract("observation_noise", locals())


def delay_observation(steps: int) -> Wrapper:
    """Shows each observation some steps late, and the first one until then."""
    return _contract("delay_observation", locals())


def add_hint(
    text: str, *, after_steps: int | None = None, once: bool | None = None, key: str | None = None
) -> Wrapper:
    """Adds a paragraph to the observation's text."""
    return _contract("add_hint", locals())


def save(wrappers: Sequence[Mapping[str, Any]], path: str | os.PathLike[str]) -> None:
    """Writes a set as YAML if the name ends in .yaml or .yml, or else as JSON."""
    if isinstance(wrappers, Mapping | str):
        raise RiglineError("invalid_wrappers", f"A wrapper set is a list, not {wrappers!r:.200}.")
    lines = [plain_json("the wrappers", wrapper, "invalid_wrappers") for wrapper in wrappers]
    file = Path(path).expanduser()
    if lines and file.suffix.lower() in (".yaml", ".yml"):
        text = "".join(f"- {line}\n" for line in lines)
    else:
        text = "[" + ",".join(f"\n  {line}" for line in lines) + "\n]\n"
    try:
        write_output(file, text.encode(), "wrapper file")
    except OSError as error:
        raise RiglineError("invalid_wrappers", f"Cannot write the wrapper file: {error}") from None


def load(path: str | os.PathLike[str], rig: Client | None = None) -> list[Wrapper]:
    """Reads a YAML or JSON file, checks its form, and returns the canonical list.

    A server reads it, `rig` or else a private one, so a file means the same in every language.
    """
    if rig is not None:
        return rig.wrapper_set(rig.validate(path))
    with serve() as private:
        return load(path, private)


def _contract(use: str, options: Mapping[str, Any]) -> Wrapper:
    return {"contract": _set(use=use, **options)}


def _set(**options: Any) -> dict[str, Any]:
    """A copy of the options that are set, with lists for arrays and numbers for NumPy scalars."""
    given = {name: value for name, value in options.items() if value is not None}
    return dict(loads(plain_json("the wrapper", given, "invalid_wrappers")))
