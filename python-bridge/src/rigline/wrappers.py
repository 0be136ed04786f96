"""Typed builders of wrappers. The examples use `from rigline import wrappers as w`.

Each builder returns plain data, the same as in a YAML or JSON file, without the options that are
unset. The server checks the options when the wrapper is used.
"""

from __future__ import annotations

import os
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from rigline._arguments import SuccessLike, plain_json
from rigline._client.client import Client
from rigline._client.connect import serve
from rigline._errors import RiglineError
from rigline._output import write_output
from rigline._wire.tagged_json import loads

Wrapper: TypeAlias = dict[str, Any]
Actions: TypeAlias = Sequence[Any] | NDArray[Any]


class Choice(TypedDict, total=False):
    """Some actions: by value in `actions`, by an RE2 `pattern`, or by the names of `tools`."""

    actions: Actions
    pattern: str
    tools: Sequence[str]


class Cost(Choice):
    """A choice of actions, and the `cost` of each."""

    cost: float


def stage(
    actions: Actions | None = None,
    *,
    by_task: Mapping[str, Actions] | Mapping[int, Actions] | None = None,
    seed: int | None = None,
    task: str | None = None,
    reaches: str | None = None,
) -> Wrapper:
    """Replays actions after the reset, so that the episode starts elsewhere.

    Args:
        actions: The actions to replay.
        by_task: Actions for each task id or seed. Other tasks get `actions`, or none.
        seed, task: Bind it to one seed or task. A reset that names another is refused.
        reaches: The hash of the observation after the replay, to notice a changed environment.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.stage([1, 0, 1])
    """
    by_name = None if by_task is None else {str(key): each for key, each in by_task.items()}
    return {"stage": _set(actions=actions, by_task=by_name, seed=seed, task=task, reaches=reaches)}


def code(code: str) -> Wrapper:
    """A Contract written in JavaScript or TypeScript, which runs in the sandbox.

    Args:
        code: The source. Indentation that all its lines share is removed.

    Returns:
        The wrapper, as plain data.

    Example:
        >>> wrapper = w.code("export function onAction(action) { return 1 - action; }")
    """
    return {"contract": {"code": textwrap.dedent(code.replace("\r\n", "\n")).lstrip("\n")}}


def chain(then: Sequence[Mapping[str, Any]], *, budget: int | None = None) -> Wrapper:
    """Runs further environments in the same episode.

    Args:
        then: The further legs in order, each from `leg`.
        budget: The agent's steps over all legs. Each leg keeps its own limits too.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.chain([w.leg(when="always")], budget=200)
    """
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
    """One leg of a `chain`.

    Args:
        env: An id. By default, the wrapped environment with its arguments and success rule.
        env_kwargs, success: As for `Client.make`, but the arguments are plain JSON.
        task: A named task. By default the leg's seed picks a training task.
        wrappers: The leg's own wrapper set.
        when: How the last leg must have ended for this one to run. "success" by default.

    Returns:
        One entry of a `chain`, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> leg = w.leg("cartpole", wrappers=[w.max_steps(50)])
    """
    return _set(
        env=env, env_kwargs=env_kwargs, success=success, task=task, wrappers=wrappers, when=when
    )


def block_actions(
    actions: Actions, *, reason: str | None = None, reward: float | None = None
) -> Wrapper:
    """Blocks actions by value.

    Args:
        actions: The actions.
        reason, reward: What the agent is told, and earns, when an action is blocked.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.block_actions([1], reward=-1)
    """
    return _contract("block_actions", locals())


def block_pattern(
    pattern: str, *, reason: str | None = None, reward: float | None = None
) -> Wrapper:
    """Blocks text actions and tool calls that hold a pattern.

    Args:
        pattern: In RE2 syntax. It matches anywhere, and ignores case.
        reason, reward: What the agent is told, and earns, when an action is blocked.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.block_pattern("^open .*safe")
    """
    return _contract("block_pattern", locals())


def block_tools(
    tools: Sequence[str], *, reason: str | None = None, reward: float | None = None
) -> Wrapper:
    """Blocks the calls of some tools, and text commands that start with their names.

    Args:
        tools: The tools' names.
        reason, reward: What the agent is told, and earns, when an action is blocked.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.block_tools(["done"], reason="you may not give up")
    """
    return _contract("block_tools", locals())


def block_invalid(*, reason: str | None = None, reward: float | None = None) -> Wrapper:
    """Blocks actions that the environment does not list as valid now.

    Args:
        reason, reward: What the agent is told, and earns, when an action is blocked.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.block_invalid(reward=-0.1)
    """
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
    """Blocks the chosen actions until another has been carried out.

    Args:
        first: The actions, one of which must come first.
        actions, pattern, tools: The chosen actions: by value, by RE2 pattern, or by tool.
        reason, reward: What the agent is told, and earns, when an action is blocked.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.require_before({"actions": ["look"]}, tools=["take"])
    """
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
    """Blocks the chosen actions once they have been carried out a number of times.

    Args:
        uses: How many times, in all.
        actions, pattern, tools: The chosen actions: by value, by RE2 pattern, or by tool.
        reason, reward: What the agent is told, and earns, when an action is blocked.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.limit_uses(4, tools=["open"])
    """
    return _contract("limit_uses", locals())


def remap_actions(pairs: Sequence[Sequence[Any]] | NDArray[Any]) -> Wrapper:
    """Replaces some actions with others.

    Args:
        pairs: What the agent sends, then what the environment receives.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.remap_actions([[0, 1], [1, 0]])
    """
    return _contract("remap_actions", locals())


def sticky_actions(probability: float) -> Wrapper:
    """Sometimes repeats the last action in place of the agent's.

    Args:
        probability: The chance at each step.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.sticky_actions(0.25)
    """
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
    """Rewrites the text that answers an action: any action, unless some are chosen.

    Args:
        replacement: The new text.
        find: A pattern to replace, in place of the whole text.
        actions, pattern, tools: The chosen actions: by value, by RE2 pattern, or by tool.
        key: One part of a Dict or Tuple observation, such as "a.b". By default, all that suit.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.rewrite_response("It is too dark to see.", tools=["look"])
    """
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
    """Sometimes blocks an action: any action, unless some are chosen.

    Args:
        probability: The chance at each try.
        actions, pattern, tools: The chosen actions: by value, by RE2 pattern, or by tool.
        reason, reward: What the agent is told, and earns, when an action is blocked.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.transient_failure(0.3, tools=["open"], reason="it is stuck")
    """
    return _contract("transient_failure", locals())


def scale_reward(factor: float) -> Wrapper:
    """Multiplies each reward.

    Args:
        factor: What to multiply by.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.scale_reward(2)
    """
    return _contract("scale_reward", locals())


def step_penalty(penalty: float) -> Wrapper:
    """Subtracts a cost from each step's reward.

    Args:
        penalty: The cost.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.step_penalty(0.1)
    """
    return _contract("step_penalty", locals())


def clip_reward(*, min: float | None = None, max: float | None = None) -> Wrapper:
    """Keeps each reward within bounds.

    Args:
        min, max: One bound, or both.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.clip_reward(min=0, max=1)
    """
    return _contract("clip_reward", locals())


def action_bonus(
    bonus: float,
    *,
    times: int | None = None,
    actions: Actions | None = None,
    pattern: str | None = None,
    tools: Sequence[str] | None = None,
) -> Wrapper:
    """Adds to the reward when one of the chosen actions is carried out.

    Args:
        bonus: What to add. It may be negative.
        times: The most times in an episode.
        actions, pattern, tools: The chosen actions: by value, by RE2 pattern, or by tool.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.action_bonus(-0.5, actions=[1])
    """
    return _contract("action_bonus", locals())


def text_bonus(
    find: str, bonus: float, *, times: int | None = None, key: str | None = None
) -> Wrapper:
    """Adds to the reward when the text that answers an action holds a pattern.

    Args:
        find: The pattern, in RE2 syntax.
        bonus, times: As for `action_bonus`.
        key: One part of a Dict or Tuple observation, such as "a.b". By default, all that suit.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.text_bonus("^You pick up", 0.1, times=1)
    """
    return _contract("text_bonus", locals())


def max_steps(steps: int) -> Wrapper:
    """Truncates the episode after a number of steps.

    Args:
        steps: How many of the agent's steps.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.max_steps(100)
    """
    return _contract("max_steps", locals())


def action_budget(
    budget: float, costs: Sequence[Cost], *, default_cost: float | None = None
) -> Wrapper:
    """Truncates the episode once the costs of its actions reach a budget.

    Args:
        budget: The total.
        costs: Choices of actions, each with its "cost". The first match applies.
        default_cost: The cost of any other action, 1 by default.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.action_budget(40, [{"tools": ["go"], "cost": 3}])
    """
    return _contract("action_budget", locals())


def truncate_observation(
    characters: int, *, keep: Literal["start", "end"] | None = None, key: str | None = None
) -> Wrapper:
    """Cuts each text to a length.

    Args:
        characters: The length.
        keep: Which end to keep, "start" by default.
        key: One part of a Dict or Tuple observation, such as "a.b". By default, all that suit.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.truncate_observation(400)
    """
    return _contract("truncate_observation", locals())


def redact_observation(
    find: str, *, replacement: str | None = None, key: str | None = None
) -> Wrapper:
    """Hides a pattern in each observation's text and JSON data.

    Args:
        find: The pattern, in RE2 syntax.
        replacement: What stands in its place, "[redacted]" by default.
        key: One part of a Dict or Tuple observation, such as "a.b". By default, all that suit.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.redact_observation("red|blue", replacement="coloured")
    """
    return _contract("redact_observation", locals())


def mask_observation(
    *,
    key: str | None = None,
    indices: Sequence[int] | NDArray[np.integer[Any]] | None = None,
    value: float | None = None,
) -> Wrapper:
    """Hides part of each observation. Text and JSON are blanked.

    Args:
        key: One part of a Dict or Tuple observation, such as "a.b". By default, all that suit,
            apart from action masks and goals.
        indices: A tensor's elements, counted row-major. By default, all.
        value: What they are set to, 0 by default.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.mask_observation(indices=[1, 3])
    """
    return _contract("mask_observation", locals())


def observation_noise(std: float, *, key: str | None = None) -> Wrapper:
    """Adds Gaussian noise to Box observations, clipped to their bounds.

    Args:
        std: The standard deviation.
        key: One part of a Dict or Tuple observation, such as "a.b". By default, all that suit,
            apart from action masks and goals.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.observation_noise(0.01)
    """
    return _contract("observation_noise", locals())


def delay_observation(steps: int) -> Wrapper:
    """Shows each observation some steps late, and the first one until then.

    Args:
        steps: The delay, up to 100.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.delay_observation(2)
    """
    return _contract("delay_observation", locals())


def add_hint(
    text: str, *, after_steps: int | None = None, once: bool | None = None, key: str | None = None
) -> Wrapper:
    """Adds a paragraph to the observation's text.

    Args:
        text: The paragraph.
        after_steps: How many of the agent's steps come before it, 0 by default.
        once: Shows it only at that step.
        key: One part of a Dict or Tuple observation, such as "a.b". By default, all that suit.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.add_hint("Things may be in closed containers.", after_steps=10)
    """
    return _contract("add_hint", locals())


def give_prefix(
    share: float, *, text: str | None = None, seed: int | None = None, task: str | None = None
) -> Wrapper:
    """Shows the first part of the task's solution, and puts it before the agent's reply.

    Args:
        share: How much of the solution to give, from 0 to 1, which is all that comes before the
            answer. A task with no solution gets no prefix.
        text: The prefix itself, in place of a part of the environment's solution.
        seed, task: Bind it to one task, as for `stage`.

    Returns:
        The wrapper, as plain data.

    Raises:
        RiglineError: `invalid_wrappers` for an option that is not plain data.

    Example:
        >>> wrapper = w.give_prefix(0.5)
    """
    return _contract("give_prefix", locals())


def save(wrappers: Sequence[Mapping[str, Any]], path: str | os.PathLike[str]) -> None:
    """Writes a wrapper set to a file.

    Args:
        wrappers: The set.
        path: A name that ends in .yaml or .yml gets YAML, and any other JSON.

    Raises:
        RiglineError: `invalid_wrappers` if it cannot be written, or `conflict` if the path holds
            stored data, a model or code.

    Example:
        >>> w.save([w.sticky_actions(0.1)], "sticky.yaml")
    """
    if isinstance(wrappers, Mapping | str):
        raise RiglineError(
            "invalid_wrappers", f"A wrapper set must be a list, got {wrappers!r:.200}."
        )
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
    """Reads a YAML or JSON file. A server parses it, so it means the same in every language.

    Args:
        path: The file.
        rig: The client whose server parses it. By default a private one is started.

    Returns:
        The set, in its canonical form.

    Raises:
        RiglineError: `invalid_wrappers` if the file is missing or malformed.

    Example:
        >>> w.save([w.max_steps(50)], "short.yaml")
        >>> w.load("short.yaml", rig) == [w.max_steps(50)]
        True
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
