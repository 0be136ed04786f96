"""A `Lanes` call on a private server's second socket, as bare frames and with no thread between.

Ctrl-C can land between a system call and the store of its result, which would lose the place in
the stream. `extend(map(call, ...))` does both in C, where it cannot.
"""

import os
import select
import socket
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty

from rigline._connection.transport import Transport
from rigline._errors import ConnectionLost, RiglineError
from rigline._stepping import open_files
from rigline._wire.fast_path.quick_poll import QuickPoll
from rigline._wire.messages import pb

_HEADER = 4
_END = bytes(_HEADER)
# A program may have restored SIGPIPE's default, which would end it.
_NO_SIGNAL = getattr(socket, "MSG_NOSIGNAL", 0)
# Windows lacks it, and must still be able to import this file.
_DONT_WAIT = (int(getattr(socket, "MSG_DONTWAIT", 0) | _NO_SIGNAL),)
_WAIT_ALL = (int(socket.MSG_WAITALL),)
_MAX_SLEEP_SECONDS = 1.0


class DirectStream:
    """Behaves as `Stream` does."""

    def __init__(self, transport: Transport, path: str, is_idle: Callable[[], bool]) -> None:
        self._transport = transport
        self._peer = transport.peer()
        self._ending: RiglineError | None = None
        self._socket = socket.socket(socket.AF_UNIX)
        self._finalizer = weakref.finalize(self, _end, self._socket, is_idle, os.getpid())
        open_files.note_opened(self._socket)
        self._socket.settimeout(None)
        try:
            self._socket.connect(path)
        except OSError as error:
            raise self._lose(error) from None
        self._outbox = _Outbox(self._socket)
        self._inbox = _Inbox(self._socket)

    def send(self, request: pb.LanesRequest) -> None:
        self._transport.check_usable()
        self._peer.check(request)
        if self._ending is None:
            message = request.SerializeToString()
            self._outbox.put(len(message).to_bytes(_HEADER, "little") + message)

    def receive(self, timeout: float | None = None) -> pb.LanesResponse:
        """Raises `queue.Empty` if nothing comes in time."""
        if self._ending is None:
            self._transport.check_process()
            try:
                if message := self._inbox.take(timeout):
                    return pb.LanesResponse.FromString(message)
                error = pb.Error.FromString(self._inbox.take(None))
                self._ending = self._ending or RiglineError(error.code, error.message)
            except (ConnectionError, EOFError) as error:
                self._ending = self._ending or self._lose(error)
            except OSError:
                # Unless another thread closed the socket, a signal's handler raised this.
                if self._ending is None:
                    raise
            self._finalizer()
        raise type(self._ending)(self._ending.code, self._ending.message)

    def sleep_while_waiting(self) -> None:
        """For an environment whose workers need the cores."""
        self._inbox.may_spin = False

    def close(self) -> None:
        if self._ending is None or isinstance(self._ending, ConnectionLost):
            self._ending = RiglineError("cancelled", "This stream is closed.")
        self._finalizer()

    def _lose(self, error: Exception) -> ConnectionLost:
        return self._transport.lose(
            f"Cannot reach the server at {self._transport.address}: {error}"
        )


class _Outbox:
    """Never blocks: the server may be waiting for this client to read. A thread sends a backlog."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._backlog: deque[bytes] = deque()
        self._lock = threading.Lock()

    def put(self, frame: bytes) -> None:
        with self._lock:
            if self._backlog:
                self._backlog.append(frame)
                return
            sent: list[int] = []
            try:
                sent.extend(map(self._socket.send, (frame,), _DONT_WAIT))
            except (BlockingIOError, ConnectionError):
                pass  # The reader reports a broken connection.
            finally:
                if sent != [len(frame)]:
                    self._backlog.append(frame[sum(sent) :])
                    threading.Thread(target=self._flush, daemon=True).start()

    def _flush(self) -> None:
        with suppress(OSError):
            while True:
                self._socket.sendall(self._backlog[0], _NO_SIGNAL)
                with self._lock:
                    self._backlog.popleft()
                    if not self._backlog:
                        return


class _Inbox:
    """Reads no further than the end of a frame, so a large one arrives in one piece."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._poller = select.poll()
        self._poller.register(connection, select.POLLIN)
        self._parts: list[bytes] = []
        self._quick = QuickPoll(self._poller)
        self.may_spin = True
        self._main = threading.main_thread()

    def take(self, timeout: float | None) -> bytes:
        parts, receive = self._parts, self._socket.recv
        if timeout is None and not parts:
            # A blocked `recv` is also woken, for nothing, when the server reads the request.
            self._await_data()
            parts.extend(map(receive, (_HEADER,), _WAIT_ALL))
            if len(parts[0]) == _HEADER and (size := int.from_bytes(parts[0], "little")):
                parts.extend(map(receive, (size,), _WAIT_ALL))
                if len(parts[1]) == size:
                    message, self._parts = parts[1], []
                    return message
        return self._take_in_parts(None if timeout is None else time.monotonic() + timeout)

    def _await_data(self) -> None:
        # Several threads that polled would fight for the interpreter.
        may_spin = self.may_spin and threading.current_thread() is self._main
        if not self._quick.wait(may_spin, 1000 * _MAX_SLEEP_SECONDS):
            while self._socket.fileno() >= 0 and not self._is_ready_within(_MAX_SLEEP_SECONDS):
                pass

    def _is_ready_within(self, seconds: float) -> bool:
        """If another thread closes the socket, the poller's number may come to mean another."""
        return bool(self._poller.poll(1000 * seconds)) or self._socket.fileno() < 0

    def _take_in_parts(self, deadline: float | None) -> bytes:
        parts = self._parts
        while missing := _missing(parts):
            if parts and not parts[-1]:
                raise EOFError("the connection was closed")
            if deadline is not None and not self._is_ready_within(
                min(max(0.0, deadline - time.monotonic()), _MAX_SLEEP_SECONDS)
            ):
                if time.monotonic() < deadline:
                    continue
                raise Empty
            parts.extend(map(self._socket.recv, (missing,)))
        message = b"".join(parts[1:]) if len(parts[0]) == _HEADER else b"".join(parts)[_HEADER:]
        self._parts = []
        return message


def _missing(parts: list[bytes]) -> int:
    """The bytes still to come of the header, or once that is whole, of the message."""
    held = sum(map(len, parts))
    if held < _HEADER:
        return _HEADER - held
    header = b"".join(part[:_HEADER] for part in parts[:_HEADER])[:_HEADER]
    return _HEADER + int.from_bytes(header, "little") - held


def _end(connection: socket.socket, is_idle: Callable[[], bool], pid: int) -> None:
    with suppress(OSError):
        if os.getpid() == pid:
            if is_idle():
                connection.send(_END, *_DONT_WAIT)
            connection.shutdown(socket.SHUT_RDWR)
    open_files.close(connection)
