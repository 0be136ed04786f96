"""Lessons, witnesses and the rigger's settings, as the protocol's messages."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from rigline._arguments import (
    checked_seed,
    integer,
    number,
    optional_integer,
    plain_json,
    seeds_or_tasks,
    text,
    typed_object,
    wrappers_message,
)
from rigline._client.designers import LLMDesigner, SearchDesigner
from rigline._client.minari_episodes import dataset_witnesses, is_dataset
from rigline._client.model_ref import model_message
from rigline._client.results import Lesson
from rigline._errors import invalid
from rigline._wire.messages import pb
from rigline.environment import Task

#: The second is a list of dicts, or a `minari.MinariDataset`.
WitnessesLike: TypeAlias = Mapping[Any, Iterable[Any]] | Iterable[Any]

_LESSON_KEYS = ("wrappers", "seeds", "tasks", "weight", "parameters")
_WITNESS_KEYS = ("seed", "task", "actions")


def lesson_messages(lessons: Iterable[Lesson | Mapping[str, Any]]) -> list[pb.Lesson]:
    messages = []
    for lesson in _items("lessons", lessons):
        if isinstance(lesson, Lesson):
            lesson = {key: getattr(lesson, key) for key in _LESSON_KEYS}
        fields = _fields("A lesson", lesson, _LESSON_KEYS)
        weight = fields["weight"]
        messages.append(
            pb.Lesson(
                wrappers=wrappers_message(fields["wrappers"]),
                tasks=seeds_or_tasks(fields["seeds"], fields["tasks"]),
                weight=None if weight is None else number("weight", weight),
                parameters_json=typed_object("A lesson's parameters", fields["parameters"]),
            )
        )
    return messages


def witness_messages(witnesses: WitnessesLike | None) -> list[pb.Witness]:
    if witnesses is None:
        return []
    if is_dataset(witnesses):
        return list(dataset_witnesses(witnesses))
    if isinstance(witnesses, Mapping):
        witnesses = [
            {"task" if isinstance(key, str | Task) else "seed": key, "actions": actions}
            for key, actions in witnesses.items()
        ]
    messages = []
    for witness in _items("witnesses", witnesses):
        seed, task, actions = _fields("A witness", witness, _WITNESS_KEYS).values()
        if seed is None and task is None:
            raise invalid('A witness needs the "seed" or the "task" that it wins.')
        task = task.id if isinstance(task, Task) else task
        messages.append(
            pb.Witness(
                seed=None if seed is None else checked_seed(seed),
                task=None if task is None else text("A witness's task", task),
                actions_json=plain_json("a witness", _items("A witness's actions", actions)),
            )
        )
    return messages


def settings_message(
    designer: str | SearchDesigner | LLMDesigner | None,
    band: tuple[float, float] | None,
    held_out_episodes: int | None,
    protocol: str | None = None,
    overhead: float | None = None,
    cell: Sequence[str] | None = None,
    scheduler: Mapping[str, float] | None = None,
    **counts: int | None,
) -> pb.RiggerSettings | None:
    llm = _llm_message(designer) if isinstance(designer, LLMDesigner) else None
    search = _search_message(designer) if isinstance(designer, SearchDesigner) else None
    if isinstance(designer, SearchDesigner | LLMDesigner):
        if band is not None and designer.band is not None:
            raise invalid(
                f"Give band= to the {type(designer).__name__} or to the curriculum, not to both."
            )
        band = designer.band if band is None else band
        designer = "search" if llm is None else "llm"
    settings = pb.RiggerSettings(
        llm=llm,
        search=search,
        protocol=None if protocol is None else text("protocol", protocol),
        designer=None if designer is None else text("designer", designer),
        held_out_episodes=optional_integer("held_out_episodes", held_out_episodes, low=0),
        overhead=None if overhead is None else number("overhead", overhead),
        cell=None if cell is None else _cell_message(cell),
        scheduler=None if scheduler is None else _scheduler_message(scheduler),
    )
    for name, count in counts.items():
        if count is not None:
            setattr(settings, name, integer(name, count))
    if band is not None:
        if len(limits := _items("band", band)) != 2:
            raise invalid(f"band must be a pair, such as (0.2, 0.8), got {band!r:.200}.")
        settings.band_low, settings.band_high = (number("band", limit) for limit in limits)
    return settings if settings.ListFields() else None


def _cell_message(cell: Sequence[str]) -> pb.SearchCell:
    return pb.SearchCell(parts=[text("A part of cell", part) for part in _items("cell", cell)])


def _scheduler_message(given: Mapping[str, float]) -> pb.Scheduler:
    if not isinstance(given, Mapping):
        raise invalid(f"scheduler must be a dict of numbers by name, got {given!r:.200}.")
    settings = [
        pb.SchedulerSetting(name=text("A name in scheduler", name), value=number(name, value))
        for name, value in given.items()
    ]
    return pb.Scheduler(settings=settings)


def _search_message(designer: SearchDesigner) -> pb.SearchDesigner:
    if not isinstance(designer.harder, bool | np.bool_ | None):
        raise invalid(f"harder must be True or False, got {designer.harder!r:.200}.")
    objective = None if designer.objective is None else text("objective", designer.objective)
    harder = None if designer.harder is None else bool(designer.harder)
    return pb.SearchDesigner(objective=objective, harder=harder)


def _llm_message(designer: LLMDesigner) -> pb.LlmDesigner:
    objective = None if designer.objective is None else text("objective", designer.objective)
    given = designer.instructions
    instructions = None if given is None else text("instructions", given)
    return pb.LlmDesigner(
        model=model_message(designer), objective=objective, instructions=instructions
    )


def _items(name: str, value: Any) -> list[Any]:
    if isinstance(value, str | bytes | Mapping) or not np.iterable(value):
        raise invalid(f"{name} must be a list, got {value!r:.200}.")
    return list(value)


def _fields(name: str, value: Any, keys: tuple[str, ...]) -> dict[str, Any]:
    allowed = ", ".join(keys)
    if not isinstance(value, Mapping):
        raise invalid(f"{name} must be a dict of {allowed}, got {value!r:.200}.")
    for key in value:
        if key not in keys:
            raise invalid(f"{name} has no key {key!r}. Its keys are {allowed}.")
    return {key: value.get(key) for key in keys}
