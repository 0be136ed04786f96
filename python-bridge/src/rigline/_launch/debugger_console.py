"""Lends this process's input and output to workers that stop at a breakpoint."""

import socket
import threading
from contextlib import suppress

from rigline._wire.debugging import READS_A_LINE


class DebuggerConsole:
    """Serves one worker at a time. `path` must be in a folder that only this user can open."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._is_closed = False
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(path)
        listener.listen(socket.SOMAXCONN)
        threading.Thread(target=self._serve, args=(listener,), daemon=True).start()

    def close(self) -> None:
        self._is_closed = True
        # A connection is the portable way to wake the thread that waits in `accept`.
        with suppress(OSError), socket.socket(socket.AF_UNIX) as waker:
            waker.connect(self.path)

    def _serve(self, listener: socket.socket) -> None:
        with listener:
            while not self._is_closed:
                connection, _ = listener.accept()
                # With no input to read, hanging up makes the debugger quit.
                with connection, suppress(EOFError, OSError, RuntimeError, ValueError):
                    _converse(connection)


def _converse(connection: socket.socket) -> None:
    text = ""
    with connection.makefile(encoding="utf-8") as output:
        while character := output.read(1):
            if character == READS_A_LINE:
                connection.sendall(f"{input(text)}\n".encode())
            elif character == "\n":
                print(text, flush=True)
            text = "" if character in (READS_A_LINE, "\n") else text + character
