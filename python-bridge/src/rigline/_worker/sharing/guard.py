"""Keeps the probe's process from changing anything outside itself.

It prevents accidents, and is no sandbox: it does not see what native code does.
"""

from __future__ import annotations

import builtins
import io
import os
import shutil
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

#: Python's audit events, by what they mean.
_SIDE_EFFECTS = {
    event: meaning
    for meaning, events in {
        "opens a connection": "socket.connect socket.bind socket.sendto socket.sendmsg",
        "starts a process": "subprocess.Popen os.system os.exec os.fork os.forkpty os.posix_spawn",
        "signals a process": "os.kill os.killpg",
        "opens a database": "sqlite3.connect",
        "changes files": "open os.mkdir os.remove os.rename os.rmdir os.truncate os.link "
        "os.symlink os.chmod os.chown os.utime shutil.rmtree",
    }.items()
    for event in events.split()
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
#: A larger file, such as a long log, starts empty in the folder.
_MAX_COPIED_BYTES = 1 << 24


def guard(
    folder: str, keep: int, on_write: Callable[[], None], on_side_effect: Callable[[str], None]
) -> None:
    """Temporary files go to `folder`, and `keep` is the one descriptor that stays as it is.

    Other files are written there too. Any other side effect is reported first.
    """
    _detach_descriptors(keep)
    tempfile.tempdir = os.environ["TMPDIR"] = folder

    def is_private(path: Any) -> bool:
        if isinstance(path, int):
            return True
        place = Path(os.fsdecode(path)).resolve()
        return place == Path(os.devnull) or place.is_relative_to(Path(folder).resolve())

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event in _SIDE_EFFECTS and not (
            _is_harmless(event, args, is_private) or _is_importing()
        ):
            on_side_effect(_SIDE_EFFECTS[event])

    _redirect_files(folder, lambda path: is_private(path) or _is_importing(), on_write)
    sys.addaudithook(audit)


def _detach_descriptors(keep: int) -> None:
    """The worker's pipe, its output, and whatever the environment's module has opened."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in {int(entry.name) for entry in Path("/dev/fd").iterdir()} - {keep, nowhere}:
        with suppress(OSError):
            os.dup2(nowhere, descriptor)


def _is_harmless(event: str, args: tuple[Any, ...], is_private: Callable[[Any], bool]) -> bool:
    match event:
        case "open":
            return not args[2] & _WRITING or is_private(args[0])
        case "os.mkdir":
            return Path(os.fsdecode(args[0])).is_dir() or is_private(args[0])
        case "os.remove" | "os.rmdir":
            # shutil.rmtree names each entry within an open folder, after an event of its own.
            return args[1] not in (None, -1) or is_private(args[0])
        case "shutil.rmtree" | "os.truncate" | "os.chmod" | "os.chown" | "os.utime":
            return is_private(args[0])
        case "os.rename" | "os.link" | "os.symlink":
            return is_private(args[0]) and is_private(args[1])
        case "sqlite3.connect":
            return args[0] in ("", ":memory:") or is_private(args[0])
        case "os.kill":
            return bool(args[0] == os.getpid())
    return False


def _is_importing() -> bool:
    """Libraries run programs and fill caches as they are imported, as they will in each worker."""
    frames = traceback.walk_stack(sys._getframe())
    return any(frame.f_code.co_name == "_find_and_load" for frame, _ in frames)


def _redirect_files(
    folder: str, is_exempt: Callable[[Any], bool], on_write: Callable[[], None]
) -> None:
    """A file outside `folder` is never changed, so it is still found after its removal."""
    exists = os.path.lexists
    # The calls that `redirected` makes itself are not redirected.
    thread = threading.local()

    def redirected(path: Any, writes: bool) -> Any:
        if not isinstance(path, str | bytes | os.PathLike):
            return path
        real = Path(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100
        copy = Path(folder, "root", *real.parts[1:])
        if not writes:
            return copy if exists(copy) and not real.is_dir() else path
        if is_exempt(path):
            return path
        on_write()
        nearest = next(each for each in (real, *real.parents) if each.is_dir())
        Path(folder, "root", *nearest.parts[1:]).mkdir(parents=True, exist_ok=True)
        if not exists(copy) and real.is_file():
            shutil.copyfile(real, copy) if real.stat().st_size < _MAX_COPIED_BYTES else copy.touch()
        return copy

    def patch(module: Any, name: str, writes: Callable[..., bool], paths: int = 1) -> None:
        original = getattr(module, name)

        def call(*args: Any, **kwargs: Any) -> Any:
            if not getattr(thread, "is_busy", False) and not any(
                key.endswith("dir_fd") for key in kwargs
            ):
                thread.is_busy = True
                try:
                    is_write = writes(*args[1:], **kwargs)
                    args = (*(redirected(path, is_write) for path in args[:paths]), *args[paths:])
                finally:
                    thread.is_busy = False
            return original(*args, **kwargs)

        setattr(module, name, call)

    for module in (builtins, io):
        patch(module, "open", lambda mode="r", *_, **__: bool(set(mode) & set("wax+")))
    patch(os, "open", lambda flags, *_, **__: bool(flags & _WRITING))
    patch(os, "stat", lambda *_, **__: False)
    for name in ("mkdir", "rmdir", "remove", "unlink", "utime", "chmod", "truncate"):
        patch(os, name, lambda *_, **__: True)
    for name in ("rename", "replace"):
        patch(os, name, lambda *_, **__: True, paths=2)
