"""`textworld:PATH`: one of TextWorld's games, or a folder of them."""

from __future__ import annotations

import random
import re
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import textworld

from rigline._adapters.games.files import (
    BrokenGame,
    Listing,
    check_pddl_game,
    existing,
    files_below,
    list_games,
    read_object,
    split_of,
)
from rigline._adapters.games.text_game import TextGame
from rigline.environment import Reset, Step, Task, ToolCall, Verdict

if TYPE_CHECKING:
    from rigline._adapters.games.pddl import Episode

_SUFFIXES = (".z8", ".tw-pddl", ".ulx")
_GAME_FIELDS = ("world", "grammar", "quests", "infos", "KB")
_Z_HEADER_BYTES, _Z_LENGTH_AT = 64, 0x1A
_MAX_COMMAND = 198
#: These speak to the interpreter: they write files, rewind the game, or blind TextWorld's tracking.
_META = re.compile(
    r"[^ -~]|\\|\btw-|(^|[.,]|\bthen\b)\s*"
    r"(save|restore|restart|quit|q|undo|script|transcrip\w*|restrict)\b",
    re.IGNORECASE,
)
#: TextWorld maps a copy of the interpreter for each environment, and never lets it go.
_spare_interpreters: list[Any] = []


class TextWorld(TextGame):
    def __init__(self, path: str, max_steps: int | None = 100) -> None:
        super().__init__(max_steps)
        self._path = existing(path)
        self._root = self._path if self._path.is_dir() else self._path.parent
        self._random = random.Random()
        self._interpreter: Any = None
        self._loaded: Path | None = None
        self._episode: Episode | None = None

    @cached_property
    def listing(self) -> Listing:
        root = self._root

        def read(file: Path) -> Task:
            _check(file)
            folders = file.parent.relative_to(root.parent).parts
            return Task(file.relative_to(root).as_posix(), split_of(folders))

        found = (file for file in files_below(root) if file.suffix in _SUFFIXES)
        wanted = "A game is a .z8 file with its .json beside it, or a .tw-pddl file."
        return list_games(self._path, found if root == self._path else [self._path], read, wanted)

    def reset(self, seed: int | None, task: str | None, options: dict[str, Any]) -> Reset:
        file = self._root / str(task)
        self._episode = _pddl_episode(file) if file.suffix == ".tw-pddl" else None
        if self._episode:
            self._read_episode(self._episode)
            return Reset(self.text, self.data(), info=self._info())
        if seed is not None:
            self._random.seed(seed)
        self._load(file)
        self._interpreter.seed(self._random.randrange(1, 2**31))
        self._read_state(self._interpreter.reset())
        objective = self._state["objective"] or None
        return Reset(self.text, self.data(), task_text=objective, info=self._info())

    def step(self, action: str | ToolCall) -> Step:
        command, before = str(action).strip(), self._score
        if self._episode:
            is_valid = self._episode.play(command)
            self._read_episode(self._episode)
        elif len(command) > _MAX_COMMAND or _META.search(command):
            self.text, is_valid = "That is not a command in this game.", False
        else:
            was_listed, moves = command in self.commands, self._state["moves"]
            self._read_state(self._interpreter.step(command)[0])
            is_valid = was_listed or self._state["moves"] > moves
        return Step(
            self.text,
            self.data(),
            reward=self._score - before,
            terminated=self.won or self._lost,
            invalid=not is_valid,
            info=self._info(),
        )

    def verify(self) -> Verdict:
        return Verdict(self.won, self._score / self._most if self._most else None)

    def state_view(self) -> Any:
        if self._episode:
            facts = self._episode.facts()
        else:
            facts = sorted((fact.name, *fact.names) for fact in self._state["facts"])
        return {"facts": [f"{name}({', '.join(arguments)})" for name, *arguments in facts]}

    def close(self) -> None:
        if self._loaded:
            _spare_interpreters.append(self._interpreter)
        self._interpreter = self._loaded = None

    def _load(self, file: Path) -> None:
        if file == self._loaded:
            return
        self._loaded = None
        if self._interpreter is None and _spare_interpreters:
            self._interpreter = _spare_interpreters.pop()
        _check(file)
        try:
            if self._interpreter is None:
                self._interpreter = textworld.start(str(file), _wanted_infos())
            else:
                self._interpreter.load(str(file))
        except Exception as error:
            why = f"TextWorld refuses it ({error!r:.300})."
            raise BrokenGame(file.with_suffix(".json"), None, why) from None
        self._loaded = file

    def _read_episode(self, episode: Episode) -> None:
        self.text, self.commands, self.won = episode.text, episode.commands, episode.won
        self._score, self._most, self._lost = int(episode.won), 1, False

    def _read_state(self, state: Any) -> None:
        self._state = state
        self.text, self.commands, self.won = state.feedback, state.admissible_commands, state.won
        self._score, self._most, self._lost = state.score or 0, state.max_score, state.lost

    def _info(self) -> dict[str, Any]:
        return {"won": self.won, "lost": self._lost, "score": self._score}


def _pddl_episode(file: Path) -> Episode:
    """Imported late, since only these games need the planner, which is under the GPL."""
    from rigline._adapters.games.pddl import Episode

    return Episode(file)


def _wanted_infos() -> Any:
    names = ("admissible_commands", "facts", "objective", "score", "max_score", "won", "lost")
    return textworld.EnvInfos(**dict.fromkeys((*names, "moves"), True))


def _check(file: Path) -> None:
    if file.suffix == ".tw-pddl":
        if not find_spec("fast_downward"):
            raise BrokenGame(
                file, None, 'it needs the planner. Run: pip install "rigline[alfworld]".'
            )
        return check_pddl_game(file, read_object(file))
    if file.suffix != ".z8":
        why = "TextWorld has text only for .z8 and .tw-pddl games. Run tw-make with --output X.z8."
        raise BrokenGame(file, None, why)
    # The interpreter would end the whole process.
    try:
        story = file.read_bytes()
    except OSError as error:
        raise BrokenGame(file, None, f"it cannot be read: {error.strerror}.") from None
    if len(story) < _Z_HEADER_BYTES or story[0] != 8:
        raise BrokenGame(file, None, "it is not a Z-machine story of version 8.")
    if len(story) < 8 * int.from_bytes(story[_Z_LENGTH_AT : _Z_LENGTH_AT + 2], "big"):
        raise BrokenGame(file, None, "it is cut short.")
    described = file.with_suffix(".json")
    game = read_object(described)
    for name in _GAME_FIELDS:
        if name not in game:
            raise BrokenGame(described, name, "it is missing.")
