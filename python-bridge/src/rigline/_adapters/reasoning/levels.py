"""Which generators there are, and their configuration at each level of difficulty."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from reasoning_gym import factory
from reasoning_gym.coaching.base_curriculum import DefaultCurriculumContext, RangeAttributeMode

from rigline._errors import RiglineError, invalid
from rigline._wire.tagged_json import dumps_typed, loads

#: Above these levels, making one problem may take many seconds, or never end.
_LAST_QUICK_LEVELS = {
    "arc_1d": 1,
    "bf": 1,
    "futoshiki": 2,
    "game_of_life": 2,
    "jugs": 1,
    "n_queens": 3,
    "number_sequence": 0,
    "polynomial_multiplication": 2,
    "zebra_puzzles": 2,
}
#: These search for ever for a problem with only the highest values, such as the longest words.
_WITH_EASIER_VALUES = {"countdown", "letter_jumble", "puzzle24", "spell_backward", "word_ladder"}
#: These do so at levels of their own curricula, and so get only their default configuration.
_WITHOUT_LEVELS = {"knight_swap", "sokoban"}

#: An episode's seed decides these.
_RESERVED_FIELDS = {"seed", "size"}


@dataclasses.dataclass(frozen=True, eq=False)
class Level:
    """A generator's configuration. It compares by identity, so that it can be a cache's key."""

    name: str
    config: Any

    def dataset(self, seed: int, size: int) -> Any:
        dataset_class, _ = factory.DATASETS[self.name]
        return dataset_class(config=dataclasses.replace(self.config, seed=seed, size=size))


def names_in(text: str) -> list[str]:
    names = list(dict.fromkeys(name.strip() for name in text.split(",")))
    known = sorted(set(factory.DATASETS) - {"composite"})
    for name in names:
        if name == "composite":
            fix = "To mix generators, list them, as in reasoning_gym:chain_sum,leg_counting."
            raise RiglineError("unknown_environment", f"composite is not supported. {fix}")
        if name not in known:
            fix = _hint(name, known) or f"Choose from: {', '.join(known)}."
            problem = f"reasoning-gym has no generator {name!r:.200}."
            raise RiglineError("unknown_environment", f"{problem} {fix}")
    return names


def check_fields(names: Sequence[str], fields: Mapping[str, Any]) -> None:
    """Each field must belong to at least one of the generators."""
    known = sorted({field for name in names for field in _fields_of(name)})
    for field in fields:
        if field not in known:
            own = ["max_level", "instruction"]
            fix = _hint(field, [*own, *known]) or f"It takes: {', '.join([*own, *known])}."
            raise invalid(f"reasoning_gym:{','.join(names)} has no setting {field!r:.200}. {fix}")


def levels_of(name: str, fields: Mapping[str, Any]) -> Sequence[Level]:
    """The levels that the generator accepts with these fields, easiest first."""
    own = {field: fields[field] for field in _fields_of(name) if field in fields}
    return _levels(name, dumps_typed(own))


def top_level(name: str, fields: Mapping[str, Any], max_level: int | None) -> int:
    highest = len(levels_of(name, fields)) - 1
    return min(highest, _LAST_QUICK_LEVELS.get(name, highest) if max_level is None else max_level)


@lru_cache(maxsize=256)
def _levels(name: str, fields_json: str) -> list[Level]:
    """Some generators' own curricula have levels that the generator refuses. Those are left out."""
    levels: list[Level] = []
    refusal = None
    for own in _own_configs(name):
        try:
            config = dataclasses.replace(own, **loads(fields_json))
            if hasattr(config, "validate"):
                config.validate()
        except (AssertionError, TypeError, ValueError) as error:
            refusal = refusal or error
            continue
        if not levels or config != levels[-1].config:
            levels.append(Level(name, config))
    if not levels:
        raise invalid(f"{name} refuses the settings {fields_json:.200} at every level: {refusal}")
    return levels


def _own_configs(name: str) -> Iterator[Any]:
    if name in _WITHOUT_LEVELS or not factory.has_curriculum(name):
        yield factory.DATASETS[name][1]()
        return
    curriculum = factory.create_curriculum(name)
    # By default a level includes all the easier ones, which would flatter the hardest one's score.
    modes = RangeAttributeMode
    context = DefaultCurriculumContext(
        modes.INCLUSIVE if name in _WITH_EASIER_VALUES else modes.UPPER_BOUND
    )
    for level in range(max(len(each.levels) for each in curriculum.attributes.values())):
        curriculum.set_global_level(level)
        yield curriculum.generate_configuration(context=context)


def _fields_of(name: str) -> list[str]:
    _, config_class = factory.DATASETS[name]
    return [f.name for f in dataclasses.fields(config_class) if f.name not in _RESERVED_FIELDS]


def _hint(word: str, known: Sequence[str]) -> str | None:
    return next((f"Did you mean {near!r}?" for near in get_close_matches(word, known, 1)), None)
