"""A limit on the files that quick paths open, so that a program with many streams keeps enough."""

import os
import socket
from typing import IO
from weakref import WeakSet

_open: WeakSet[socket.socket | IO[bytes]] = WeakSet()


def can_open(count: int) -> bool:
    """Together they get a quarter of the files that this process may have."""
    return not 0 <= os.sysconf("SC_OPEN_MAX") // 4 < len(_open) + count


def note_opened(file: socket.socket | IO[bytes]) -> None:
    _open.add(file)


def close(file: socket.socket | IO[bytes]) -> None:
    _open.discard(file)
    file.close()
