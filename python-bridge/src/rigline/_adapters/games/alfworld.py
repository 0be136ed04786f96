"""`alfworld:DIR`: the games that ALFWorld's own loader would find there, with its names."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from alfworld.agents.environment.alfred_tw_env import TASK_TYPES, AlfredDemangler

from rigline._adapters.games.files import (
    BrokenGame,
    Listing,
    check_pddl_game,
    existing,
    files_below,
    list_games,
    read_field,
    read_object,
    split_of,
    stamp_of,
)
from rigline._adapters.games.pddl import Episode
from rigline._adapters.games.text_game import TextGame
from rigline.environment import Reset, Step, Task, ToolCall

_GAME, _TRAJECTORY = "game.tw-pddl", "traj_data.json"
_UNSUPPORTED = ("movable", "Sliced")
_CONDITIONS = {"isclean": "clean", "ishot": "hot", "iscool": "cool", "istoggled": "on"}


class AlfWorld(TextGame):
    """`max_steps` is by default what ALFWorld allows its own expert."""

    def __init__(self, folder: str, max_steps: int | None = 200) -> None:
        super().__init__(max_steps)
        self._root = existing(folder)

    @cached_property
    def listing(self) -> Listing:
        root = self._root
        found = (file for file in files_below(root) if file.name in (_GAME, _TRAJECTORY))

        def read(folder: Path) -> Task | None:
            kind = _task_type(folder, stamp_of(folder / _GAME), stamp_of(folder / _TRAJECTORY))
            # The layout is SPLIT/TASK/TRIAL, and DIR may be any of the three.
            folders = (*folder.parts[-3:], *folder.relative_to(root.parent).parts)
            attributes = {**split_of(folders), "task_type": kind}
            return Task(folder.relative_to(root).as_posix(), attributes) if kind else None

        wanted = f"A game is a folder with a {_TRAJECTORY} and a solvable {_GAME}."
        return list_games(root, dict.fromkeys(file.parent for file in found), read, wanted)

    def reset(self, seed: int | None, task: str | None, options: dict[str, Any]) -> Reset:
        episode = self._episode = Episode(self._root / str(task) / _GAME, AlfredDemangler)
        self.text, self.commands, self.won = episode.text, episode.commands, episode.won
        # The whole opening is the task text, since no later text lists the room's receptacles.
        return Reset(self.text, self.data(), info={"won": self.won})

    def step(self, action: str | ToolCall) -> Step:
        episode = self._episode
        is_valid = episode.play(str(action))
        self.text, self.commands, self.won = episode.text, episode.commands, episode.won
        return Step(
            self.text,
            self.data(),
            reward=self.won,
            terminated=self.won,
            invalid=not is_valid,
            info={"won": self.won},
        )

    def state_view(self) -> Any:
        facts = defaultdict(list)
        for predicate, *names in self._episode.facts():
            facts[predicate].append(names)
        receptacles: dict[str, dict[str, Any]] = {
            name: {"holds": []} for name, _ in facts["receptacleatlocation"]
        }
        for (name,) in facts["openable"]:
            receptacles.setdefault(name, {"holds": []})["open"] = [name] in facts["opened"]
        for thing, name in facts["inreceptacle"]:
            receptacles.setdefault(name, {"holds": []})["holds"].append(thing)
        here = {place for _, place in facts["atlocation"]}
        return {
            "at": [name for name, place in facts["receptacleatlocation"] if place in here],
            "holding": [thing for _, thing in facts["holds"]],
            "receptacles": receptacles,
            **{key: [name for (name,) in facts[fact]] for fact, key in _CONDITIONS.items()},
        }


@lru_cache(2**16)
def _task_type(folder: Path, game_stamp: object, _trajectory_stamp: object) -> str | None:
    """None for what ALFWorld's download holds and its loader passes over."""
    if not game_stamp or any(word in name for word in _UNSUPPORTED for name in folder.parts[-2:]):
        return None
    game_file, trajectory_file = folder / _GAME, folder / _TRAJECTORY
    game = read_object(game_file)
    if not read_field(game_file, game, "solvable", bool):
        return None
    check_pddl_game(game_file, game)
    kind: str = read_field(trajectory_file, read_object(trajectory_file), "task_type", str)
    if kind not in TASK_TYPES.values():
        known = ", ".join(TASK_TYPES.values())
        raise BrokenGame(trajectory_file, "task_type", f"{kind!r} is not one of: {known}.")
    return kind
