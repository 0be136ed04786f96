"""Python's debugger, on the terminal of a private server's client. A worker has none of its own."""

import io
import pdb
import select
import socket
from bdb import BdbQuit
from types import FrameType
from typing import Any

from rigline._wire.debugging import READS_A_LINE
from rigline._worker.heartbeat import Heartbeat

_POLL_SECONDS = 0.1


def stop_at(frame: FrameType, path: str, heartbeat: Heartbeat) -> None:
    """`path` is the socket of the client's terminal."""
    _Debugger(_Console(path, heartbeat)).set_trace(frame)


class _Console(io.TextIOBase):
    """The client's terminal. It is held for one prompt at a time, so that workers take turns."""

    def __init__(self, path: str, heartbeat: Heartbeat) -> None:
        self._path, self._heartbeat = path, heartbeat
        self._connection: socket.socket | None = None

    def write(self, text: str) -> int:
        self._connect().sendall(text.replace(READS_A_LINE, "").encode(errors="backslashreplace"))
        return len(text)

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        connection, line = self._connect(), b""
        connection.sendall(READS_A_LINE.encode())
        while not line.endswith(b"\n"):
            # The time that a person spends here counts against no deadline.
            self._heartbeat.beat(building=True)
            if select.select([connection], [], [], _POLL_SECONDS)[0]:
                if not (chunk := connection.recv(1 << 16)):
                    raise BdbQuit("The environment reached a breakpoint, and its input ended.")
                line += chunk
        return line.decode(errors="replace")

    def release(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _connect(self) -> socket.socket:
        if self._connection is None:
            self._connection = socket.socket(socket.AF_UNIX)
            self._connection.connect(self._path)
        return self._connection


class _Debugger(pdb.Pdb):
    def __init__(self, console: _Console) -> None:
        terminal: Any = console
        super().__init__(stdin=terminal, stdout=terminal, skip=["rigline.*"], nosigint=True)
        self._console = console

    def interaction(self, *args: Any) -> None:
        try:
            super().interaction(*args)
        finally:
            self._console.release()
