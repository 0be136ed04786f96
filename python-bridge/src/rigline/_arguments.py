"""Turns callers' arguments into the protocol's messages, or refuses them."""

import numbers
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from rigline._errors import RiglineError, invalid
from rigline._output import protect_input
from rigline._wire.callables import pack_callable
from rigline._wire.messages import pb
from rigline._wire.tagged_json import dumps_plain, dumps_typed
from rigline.environment import Task

EnvLike: TypeAlias = str | Callable[..., Any]
SuccessLike: TypeAlias = str | Mapping[str, Any]
WrappersLike: TypeAlias = Sequence[Mapping[str, Any]] | str | os.PathLike[str]
TasksLike: TypeAlias = Iterable[int] | Iterable[str | Task] | Mapping[str, Any]

MAX_SEED = 2**64 - 1

_MAX_ITEMS_IN_A_NAME = 16
_MAX_SECONDS = 1_000_000


def integer(name: str, value: Any, low: int = 1, high: int = 2**32 - 1) -> int:
    try:
        if not isinstance(value, bool) and low <= operator.index(value) <= high:
            return operator.index(value)
    except TypeError:
        pass
    raise invalid(f"{name} must be an integer from {low} to {high}, got {value!r:.200}.")


def optional_integer(name: str, value: Any, low: int = 1, high: int = 2**32 - 1) -> int | None:
    return None if value is None else integer(name, value, low, high)


def number(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        raise invalid(f"{name} must be a number, got {value!r:.200}.")
    return float(value)


def seconds(name: str, value: Any, *, may_be_zero: bool = False) -> float:
    if 0 < number(name, value) <= _MAX_SECONDS or (may_be_zero and value == 0):
        return float(value)
    span = f"{'from 0 to' if may_be_zero else 'above 0 and at most'} {_MAX_SECONDS:,}"
    raise invalid(f"{name} must be a number of seconds {span}, got {value!r:.200}.")


def checked_step_timeout(value: Any) -> float | None:
    return None if value is None else seconds("step_timeout", value)


def text(name: str, value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise invalid(f"{name} must be a string that is not empty, got {value!r:.200}.")
    return value


def checked_seed(value: Any) -> int:
    return integer("A seed", value, 0, MAX_SEED)


def plain_json(name: str, value: Any, code: str = "invalid_argument") -> str:
    try:
        return dumps_plain(value)
    except (TypeError, RecursionError) as error:
        raise RiglineError(code, f"Cannot send {name}: {error}.") from None


def typed_object(name: str, value: Any) -> str:
    if value is None:
        return ""
    if not isinstance(value, Mapping):
        raise invalid(f"{name} must be a dict, got {value!r:.200}.")
    try:
        return dumps_typed(dict(value), objects=False)
    except (TypeError, RecursionError) as error:
        raise invalid(
            f"Cannot send {name}: {error}. "
            "To use other objects, build the environment in a callable and pass that."
        ) from None


def read_file(path: str | os.PathLike[str], what: str, code: str) -> bytes:
    protect_input(path, what)
    try:
        return Path(path).expanduser().read_bytes()
    except (OSError, ValueError) as error:
        raise RiglineError(code, f"Cannot read the {what}: {error}") from None


def is_file(name: str) -> bool:
    try:
        return Path(name).expanduser().is_file()
    except (OSError, RuntimeError):
        return False


def environment_ref(
    env: EnvLike | None,
    success: SuccessLike | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    max_episode_steps: int | None = None,
    step_timeout: float | None = None,
) -> pb.EnvironmentRef:
    ref = pb.EnvironmentRef(
        kwargs_json=typed_object("env_kwargs", env_kwargs),
        success_json="" if success is None else plain_json("success", success),
        max_episode_steps=optional_integer("max_episode_steps", max_episode_steps),
        step_timeout=checked_step_timeout(step_timeout),
    )
    if isinstance(env, str):
        ref.id = env
        protect_input(env.partition(":")[2], "environment's file")
    elif callable(env):
        ref.id = f"callable:{_qualified_name(env)}"
        try:
            ref.python_callable = pack_callable(env)
        except Exception as error:
            raise invalid(f"Cannot pickle {ref.id} for the workers: {error}") from error
    elif env is not None:
        raise invalid(
            'env must be an id such as "gym:CartPole-v1", '
            f"or a callable that builds one, got {env!r:.200}."
        )
    return ref


def _qualified_name(factory: Any) -> str:
    """Includes a partial's plain arguments, which often say which environment it is."""
    if isinstance(factory, partial):
        given = [("", value) for value in factory.args]
        given += [(f"{key}=", value) for key, value in sorted(factory.keywords.items())]
        shown = (key + (repr(value) if _is_literal(value) else "...") for key, value in given)
        return f"{_qualified_name(factory.func)}({', '.join(shown)})"
    named = factory if hasattr(factory, "__qualname__") else type(factory)
    return f"{named.__module__}.{named.__qualname__}"


def _is_literal(value: Any) -> bool:
    if type(value) in (tuple, list):
        return len(value) <= _MAX_ITEMS_IN_A_NAME and all(map(_is_literal, value))
    return value is None or type(value) in (bool, int, float, str)


def wrappers_message(wrappers: WrappersLike | None) -> pb.Wrappers | None:
    if wrappers is None:
        return None
    if isinstance(wrappers, str | os.PathLike):
        file = read_file(wrappers, "wrapper file", "invalid_wrappers")
        if not file:
            # On the wire, an empty file would look like no wrappers at all.
            raise RiglineError(
                "invalid_wrappers", f"{wrappers} is empty. For no wrappers, write []."
            )
        return pb.Wrappers(file=file, file_name=os.fspath(wrappers))
    return pb.Wrappers(json=plain_json("the wrappers", wrappers, "invalid_wrappers"))


def seeds_or_tasks(seeds: Iterable[int] | None, tasks: TasksLike | None) -> pb.TaskSelection | None:
    if seeds is None:
        return task_selection("tasks", tasks)
    if tasks is not None:
        raise invalid("Give seeds or tasks, not both.")
    selection = task_selection("seeds", seeds)
    if not (selection and selection.seeds):
        raise invalid(f"seeds must be integers, got {seeds!r:.200}. Pass task ids in tasks=.")
    return selection


def task_selection(name: str, tasks: TasksLike | None) -> pb.TaskSelection | None:
    if tasks is None:
        return None
    if isinstance(tasks, Mapping):
        return pb.TaskSelection(filter_json=plain_json(name, tasks))
    if isinstance(tasks, range) and tasks and tasks.step == 1:
        first, last = checked_seed(tasks[0]), checked_seed(tasks[-1])
        return pb.TaskSelection(seeds=[pb.SeedRange(first=first, last=last)])
    if isinstance(tasks, str | bytes) or not np.iterable(tasks):
        raise invalid(f"{name} must be a list or a range, such as range(100), got {tasks!r:.200}.")
    items: list[Any] = [item.id if isinstance(item, Task) else item for item in tasks]
    if not items:
        raise invalid(f"{name} is empty. Name at least one, or leave it out.")
    named = all(isinstance(item, str) for item in items)
    if not named:
        items = [checked_seed(item) for item in items]
    if isinstance(tasks, set | frozenset):
        items.sort()
    return pb.TaskSelection(ids=items) if named else pb.TaskSelection(seeds=_runs(items))


def _runs(seeds: list[int]) -> list[pb.SeedRange]:
    runs: list[pb.SeedRange] = []
    for seed in seeds:
        if runs and runs[-1].last + 1 == seed:
            runs[-1].last = seed
        else:
            runs.append(pb.SeedRange(first=seed, last=seed))
    return runs
