"""Plays `.tw-pddl` games on TextWorld's planner and grammar, with the text of its `PddlEnv`.

`PddlEnv` translates its game twice at every reset, derives every command's text at every step, and
maps a 33 MB copy of the planner for good. Here a process has one planner, and remembers the rest.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import fast_downward
import mementos.core
from textworld.envs.pddl import PddlEnv
from textworld.envs.pddl.logic import Atom, PddlState

from rigline._adapters.games.files import BrokenGame, check_pddl_game, read_object, stamp_of

#: Takes a TextWorld environment, and gives one whose `load` also renames the entities.
Naming = Callable[[Any], Any] | None

_GAMES_KEPT = 32
_TEXTS_KEPT = 10_000


class _Planner:
    """It holds one episode at a time, and takes up another by replaying that one's operators."""

    def __init__(self) -> None:
        self.loader = PddlEnv()
        self.holds: Episode | None = None

    def take_up(self, episode: Episode) -> None:
        if self.holds is episode:
            return
        self.holds = None
        library = self.loader.downward_lib
        library.load_sas(episode.game.sas)
        for operator, effects in episode.applied:
            library.apply_operator(operator, (Atom * effects)())
        self.holds = episode


_planner = cache(_Planner)


class _World(PddlState):  # type: ignore[misc]
    """A copy of a game's first state, which notes what the grammar asks of it."""

    def __init__(self, first: Any) -> None:
        self.__dict__.update(vars(first))
        self._facts = _copied(first._facts)
        self._vars_by_type = _copied(first._vars_by_type)
        self._vars_by_name = first._vars_by_name.copy()
        self._var_counts = first._var_counts.copy()
        self._frozen: dict[Any, frozenset[Any]] = {}
        self.read: set[Any] = set()
        self.matched: set[Any] = set()

    def facts_with_signature(self, signature: Any) -> frozenset[Any]:
        self.read.add(signature)
        return self.frozen(signature)

    def frozen(self, signature: Any) -> frozenset[Any]:
        facts = self._frozen.get(signature)
        if facts is None:
            facts = self._frozen[signature] = frozenset(self._facts.get(signature, ()))
        return facts

    def all_assignments(self, *arguments: Any) -> Iterator[Any]:
        for assignment in super().all_assignments(*arguments):
            self.matched.update(assignment.values())
            yield assignment

    def apply(self, action: Any) -> None:
        for fact in super().apply(action):
            self._frozen.pop(fact.signature, None)
            self._frozen.pop(fact.negate().signature, None)


def _copied(sets: dict[Any, set[Any]]) -> dict[Any, set[Any]]:
    return defaultdict(set, {key: members.copy() for key, members in sets.items()})


class _Game:
    """What all the episodes of one game share."""

    def __init__(self, file: Path, naming: Naming) -> None:
        self.file = file
        data = read_object(file)
        check_pddl_game(file, data)
        planner = _planner()
        planner.holds = None
        # TextWorld interns every fact that it ever sees, though it compares them by value.
        mementos.core._memento_cache.clear()
        loader = planner.loader
        try:
            with patch.object(fast_downward, "pddl2sas", _translating_once(file)):
                (naming(loader) if naming else loader).load(data)
        except BrokenGame:
            raise
        except Exception as error:
            raise BrokenGame(file, "grammar", _cause(error)) from None
        self.first, self._grammar = loader._pddl_state, loader._logic.grammar
        self.sas = self.first.sas.encode()
        self.first.task = self.first.sas = self.first.sas_replan = None
        self._entities = loader._entity_infos
        self.names = {key: entity.name for key, entity in self._entities.items()}
        self._reads: dict[str, tuple[Any, ...]] = {}
        self._texts: dict[Any, tuple[str, set[Any]]] = {}

    def command(self, action: Any, world: _World) -> str:
        """Parameters that its template never names are left out, so that more actions share it."""
        template, mapping = action.command_template, action.mapping
        words = _words(template)
        named = {key: value for key, value in mapping.items() if "#" in words or key.name in words}
        text, matched = self._derive(template, named, world)
        # A query never matches the value of another parameter, so there it does matter.
        if any(value in matched for key, value in mapping.items() if key not in named):
            text = self.text(template, mapping, world)
        return text.format_map(self.names)

    def text(self, rule: str, mapping: dict[Any, Any], world: _World) -> str:
        return self._derive(rule, mapping, world)[0]

    def _derive(self, rule: str, mapping: dict[Any, Any], world: _World) -> tuple[str, set[Any]]:
        """A text depends only on its rule, its parameters and the facts that the rule reads."""

        def key() -> Any:
            facts = tuple(map(world.frozen, self._reads.get(rule, ())))
            return rule, tuple(mapping.items()), facts

        if known := self._texts.get(key()):
            return known
        world.read, world.matched = set(), set()
        context = {
            "state": world,
            "facts": list(world.facts),
            "variables": {each.name: self._entities[value.name] for each, value in mapping.items()},
            "mapping": mapping,
            "entity_infos": self._entities,
        }
        try:
            text = self._grammar.derive(rule, context)
        except Exception as error:
            raise BrokenGame(self.file, "grammar", _cause(error)) from None
        reads = self._reads.get(rule, ())
        self._reads[rule] = (*reads, *world.read.difference(reads))
        if len(self._texts) >= _TEXTS_KEPT:
            self._texts.clear()
        self._texts[key()] = text, world.matched
        return text, world.matched


@lru_cache(_GAMES_KEPT)
def _game(file: Path, naming: Naming, _stamp: object) -> _Game:
    return _Game(file, naming)


@lru_cache(1024)
def _words(template: str) -> frozenset[str]:
    return frozenset(re.findall(r"#|\w+(?:-\w+)*|-", template))


def _translating_once(file: Path) -> Callable[..., Any]:
    """TextWorld's second translation is only for planning, which no episode asks for."""
    translate = cache(fast_downward.pddl2sas)

    def once(domain: str, problem: str, **_: Any) -> Any:
        try:
            return translate(domain, problem)
        except (Exception, SystemExit) as error:
            name = "pddl_problem" if _parses(domain) else "pddl_domain"
            raise BrokenGame(file, name, _cause(error)) from None

    return once


def _parses(domain: str) -> bool:
    from fast_downward.translate.pddl_parser import lisp_parser, parsing_functions

    try:
        list(parsing_functions.parse_domain_pddl(lisp_parser.parse_nested_list(domain.split("\n"))))
    except (Exception, SystemExit):
        return False
    return True


def _cause(error: BaseException) -> str:
    detail = " ".join(str(error).split())
    return f"TextWorld refuses it ({type(error).__name__}: {detail:.300})."


class Episode:
    """`text`, `commands` and `won` are as the last command left them."""

    def __init__(self, file: Path, naming: Naming = None) -> None:
        self.game = _game(file, naming, stamp_of(file))
        #: Each operator so far, and its number of effects.
        self.applied: list[tuple[int, int]] = []
        self._world = _World(self.game.first)
        self.text = self.game.text("#intro#", {}, self._world)
        self._look_around()

    def play(self, command: str) -> bool:
        """Says whether the command was admissible."""
        action = self._actions.get(command.strip())
        if action is None:
            self.text = "Nothing happens."
            return False
        _planner().take_up(self)
        self._world.apply(action)
        self.applied.append((action.id, self._world._operators[action.id].nb_effect_atoms))
        self.text = self.game.text(action.feedback_rule, action.mapping, self._world)
        self._look_around()
        return True

    def facts(self) -> list[tuple[str, ...]]:
        """Each true fact, as its predicate and then its arguments' names."""
        names = self.game.names
        return sorted(
            (fact.name, *(names.get(each.name, each.name).strip() for each in fact.arguments))
            for fact in self._world.facts
            if not fact.is_negation
        )

    def _look_around(self) -> None:
        _planner().take_up(self)
        self.won = bool(self._world.check_goal())
        self._actions: dict[str, Any] = {}
        try:
            for action in self._world.all_applicable_actions():
                self._actions.setdefault(self.game.command(action, self._world), action)
        except KeyError as error:
            raise BrokenGame(self.game.file, "grammar", f"it lacks the entry {error}.") from None
        self.commands = sorted(self._actions)
