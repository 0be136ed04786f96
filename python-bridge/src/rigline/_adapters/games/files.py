"""Reads game files, and says which field of which file is broken."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rigline._errors import RiglineError, invalid
from rigline.environment import Task

_PDDL_FIELDS = ("pddl_domain", "pddl_problem")
_COMMENT = re.compile(r";.*")
_SPLIT = re.compile(r"(train|val|valid|validation|dev|tests?)(_(train|seen|unseen))?")
_MAX_CAUSES_SHOWN = 5


class BrokenGame(Exception):
    def __init__(self, file: Path, name: str | None, why: str) -> None:
        super().__init__(": ".join(filter(None, (str(file), name, why))))


@dataclass
class Listing:
    tasks: list[Task] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def list_games(
    root: Path, candidates: Iterable[Path], read: Callable[[Path], Task | None], wanted: str
) -> Listing:
    """`read` gives None for a game that is left out by design."""
    listing = Listing()
    for candidate in candidates:
        try:
            if task := read(candidate):
                listing.tasks.append(task)
        except BrokenGame as error:
            listing.warnings.append(f"{error} The game is skipped.")
    if not listing.tasks:
        problem = f"{root} holds no playable game. {wanted}"
        causes = listing.warnings[:_MAX_CAUSES_SHOWN]
        raise invalid("\n".join([problem, *causes]))
    return listing


def existing(path: str) -> Path:
    """As the server's allow-list resolves it: `..` is not followed through a link."""
    absolute = Path(os.path.normpath(Path.cwd() / path))
    if not path or not absolute.exists():
        problem = f"There is no {absolute}." if path else "The id needs a path after its colon."
        raise RiglineError("unknown_environment", problem)
    return absolute


def files_below(folder: Path) -> Iterator[Path]:
    """Hidden files and folders, such as those that macOS adds to an archive, are passed over."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def split_of(folders: Iterable[str]) -> dict[str, str]:
    """The innermost folder that is named like a split."""
    names = [name for name in folders if _SPLIT.fullmatch(name)]
    return {"split": names[-1]} if names else {}


def stamp_of(file: Path) -> tuple[int, int] | None:
    """Changes when the file does."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def read_object(file: Path) -> dict[str, Any]:
    try:
        # From bytes, so that a byte order mark is understood.
        data = json.loads(file.read_bytes())
    except OSError as error:
        raise BrokenGame(file, None, f"it cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise BrokenGame(file, None, f"it is not JSON: {error}.") from None
    if not isinstance(data, dict):
        raise BrokenGame(file, None, "it is not a JSON object.")
    return data


def read_field(file: Path, data: dict[str, Any], name: str, kind: type[str] | type[bool]) -> Any:
    if name not in data:
        raise BrokenGame(file, name, "it is missing.")
    value = data[name]
    if not isinstance(value, kind) or value == "":
        wanted = "text" if kind is str else "true or false"
        raise BrokenGame(file, name, f"expected {wanted}, got {json.dumps(value):.60}.")
    return value


def check_pddl_game(file: Path, game: dict[str, Any]) -> None:
    """What can be told without translating the game, which takes too long for a whole set."""
    read_field(file, game, "grammar", str)
    for name in _PDDL_FIELDS:
        code = _COMMENT.sub("", read_field(file, game, name, str))
        if not code.lstrip().startswith("("):
            raise BrokenGame(file, name, "it is not PDDL.")
        if code.count("(") != code.count(")"):
            raise BrokenGame(file, name, "its parentheses do not balance.")
