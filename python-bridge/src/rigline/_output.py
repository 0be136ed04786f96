"""Writes the files that users name. No output replaces stored data or another kind of input.

src/store/output.ts has the same rules for the command line.
"""

import errno
import os
import re
import uuid
from contextlib import suppress
from pathlib import Path

from rigline._errors import RiglineError

_STORE = re.compile(
    r"/((rigline(\.v\d+\.backup(-\d+)?)?|journal)\.db|server\.lock)(-wal|-shm|-journal)?(/|$)",
    re.IGNORECASE,
)
_RUN_FILE = re.compile(
    r"""/(metric_inputs|test_access)\.jsonl$
    | /records/(task_results|agent_updates|evaluation_points|agent_checkpoints)\.jsonl$
    | /inputs/(batch_plan|split_manifest|experiment_config)\.json$
    | /snapshots/[\da-f]{16}(/|$)
    | /rig/[^/]+/(spent|wins-\d+)\.json$
    | /model-cache/[\da-f]{2}/""",
    re.IGNORECASE | re.VERBOSE,
)
_MODULE = re.compile(r"\.(py|[cm]?[jt]s)$", re.IGNORECASE)
_SQLITE_HEADER = b"SQLite format 3\0"

# What this process has read each file as, by the file's identity.
_inputs: dict[tuple[int, int, int], str] = {}


def protect_input(path: str | os.PathLike[str], kind: str) -> None:
    """Lets only an output of the same kind, such as "wrapper file", replace this file."""
    with suppress(OSError, ValueError):
        _inputs[_identity(Path(path).expanduser())] = kind


def check_output(path: Path, kind: str) -> Path:
    """Refuses a path where an output would destroy something, or returns it with links followed."""
    target = Path(os.path.realpath(path))
    if what := _protected_as(target, kind):
        raise RiglineError(
            "conflict",
            f"Cannot write {path}: it is {what}. Nothing was changed. Name another path.",
        )
    return target


def write_output(path: Path, content: bytes, kind: str, *, make_folder: bool = False) -> None:
    """A file appears whole, or the older one stays. A pipe is written as it is.

    Raises:
        RiglineError: The path holds something that must not be replaced.
        OSError: The file cannot be written.
    """
    existing = path.stat() if path.exists() else None
    if existing and not (path.is_file() and existing.st_nlink):
        path.write_bytes(content)
        return
    target = check_output(path, kind)
    if existing and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    if make_folder:
        target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4()}.part")
    try:
        draft.touch(existing.st_mode if existing else 0o666, exist_ok=False)
        draft.write_bytes(content)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _protected_as(target: Path, kind: str) -> str | None:
    if _STORE.search(str(target)):
        return "part of a store"
    is_in_run = (target.parent / "records" / "metric_inputs.jsonl").exists()
    if _RUN_FILE.search(str(target)) or (is_in_run and target.name == "metrics.json"):
        return "part of what a run has stored"
    if not target.is_file():
        return None
    if (read_as := _inputs.get(_identity(target), kind)) != kind:
        return f"the {read_as} that this program uses"
    if _MODULE.search(target.name):
        return "a module"
    if target.suffix.lower() == ".onnx" and kind != "ONNX file":
        return "a model"
    with target.open("rb") as file:
        return "a SQLite database" if file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER else None


def _identity(path: Path) -> tuple[int, int, int]:
    # A deleted file's inode is used again, so the time is part of it.
    stats = path.stat()
    return stats.st_dev, stats.st_ino, stats.st_mtime_ns
