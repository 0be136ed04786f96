"""The named tasks of an EnvHarness environment, and which of them are held out.

Its bridges map every seed onto one finite list, so held-out seeds would be training tasks again.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rigline._errors import invalid
from rigline.environment import Task

#: Bridges list only their first few tasks unless they are given a limit. One that reaches this
#: limit generates its tasks, so its seeds are already distinct.
_MAX_TASKS = 100_000
#: One task in this many is held out, unless the list has its own split.
_HELD_OUT_ONE_IN = 5
#: Reset options by which the user chooses tasks, whatever the list says.
_CHOOSING_OPTIONS = ("instance_id", "instance_row", "task_id", "train_subset_path")


@dataclass(frozen=True)
class TaskList:
    """`tasks` is None if the environment lists none, and its tasks are then seeds."""

    tasks: Sequence[Task] | None = None
    #: For each task's id, the seed and the options that reset the bridge to it.
    starts: Mapping[str, tuple[int, dict[str, Any]]] = field(default_factory=dict)
    warnings: Sequence[str] = ()


#: Listing can load a whole data set, so the lanes of a process share a class's list.
_listed: dict[tuple[Any, str], TaskList] = {}


def task_list(env: Any, reset_options: Mapping[str, Any]) -> TaskList:
    """Asks the environment's `list_tasks`, or that of the bridge inside its harnesses."""
    method = getattr(env, "list_tasks", None)
    key = (getattr(method, "__self__", None), repr(reset_options))
    if isinstance(key[0], type) and key in _listed:
        return _listed[key]
    summaries = _summaries(env, reset_options) if method else None
    if summaries is None:
        inner = getattr(env, "inner", None)
        return TaskList() if inner is None else task_list(inner, reset_options)
    listed = _from_summaries(summaries, reset_options)
    if isinstance(key[0], type):
        _listed[key] = listed
    return listed


def _summaries(env: Any, reset_options: Mapping[str, Any]) -> list[Any] | None:
    options = dict(reset_options)
    # This bridge lists an evaluation split by default, but resets to the training split.
    if any(kind.__name__ == "AlfworldEnv" for kind in type(env).__mro__):
        options.setdefault("split", "train")
    try:
        return list(env.list_tasks(reset_options=options, limit=_MAX_TASKS))
    except NotImplementedError:
        return None
    except Exception as error:
        raise invalid(
            f"{type(env).__name__}.list_tasks failed, so no task can be held out. "
            f"It is given the reset_options of env_kwargs. The error: {error}",
        ) from error


def _from_summaries(summaries: Sequence[Any], reset_options: Mapping[str, Any]) -> TaskList:
    if not 0 < len(summaries) < _MAX_TASKS:
        return TaskList()
    if chosen := [name for name in _CHOOSING_OPTIONS if reset_options.get(name) is not None]:
        warning = (
            f"reset_options has {chosen[0]}, so held-out seeds play the same tasks as training "
            "does. Leave it out, and choose tasks with tasks= and held_out=."
        )
        return TaskList(warnings=[warning])
    # A bridge marks a task as missing when its files are not on this machine.
    usable = [each for each in summaries if not _metadata(each).get("missing")]
    by_id = {str(each.instance_id): each for each in usable}
    splits = _splits({name: _metadata(each).get("split") for name, each in by_id.items()})
    skipped = len(summaries) - len(usable)
    return TaskList(
        [Task(name, {"split": splits[name]}) for name in by_id],
        {name: _start(each) for name, each in by_id.items()},
        [f"Skipped {skipped} of {len(summaries)} tasks, whose files are missing."] * (skipped > 0),
    )


def _metadata(summary: Any) -> Mapping[str, Any]:
    return getattr(summary, "metadata", None) or {}


def _start(summary: Any) -> tuple[int, dict[str, Any]]:
    """EnvHarness passes a task's index as the seed. ALFWorld's bridge needs the game's file."""
    options = {"instance_id": summary.instance_id}
    if game_file := _metadata(summary).get("game_file"):
        options["task_id"] = game_file
    return summary.task_idx, options


def _splits(own: Mapping[str, Any]) -> dict[str, str]:
    """The list's own split if it has both sides. Otherwise ids decide, whatever their order."""
    given = {name: str(split or "train") for name, split in own.items()}
    if "train" in given.values() and len(set(given.values())) > 1:
        return given
    ranked = sorted(own, key=lambda name: hashlib.sha256(name.encode()).digest())
    count = min(max(1, len(ranked) // _HELD_OUT_ONE_IN), len(ranked) - 1)
    return {name: "test" if rank < count else "train" for rank, name in enumerate(ranked)}
