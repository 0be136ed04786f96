"""A bidirectional gRPC call that Ctrl-C cannot leave unreadable."""

import os
import threading
import weakref
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, Generic

from rigline._connection.transport import Call, Q, R, Transport
from rigline._errors import ConnectionLost, RiglineError


class Stream(Generic[Q, R]):
    """The call ends when this object is closed or dropped.

    If `is_idle()` by then, it is ended in the normal way, and otherwise cancelled. The server takes
    a cancelled call for a client that has gone, and does not keep its workers.
    """

    def __init__(
        self,
        transport: Transport,
        request_type: type[Q],
        response_type: type[R],
        is_idle: Callable[[], bool] = bool,
    ) -> None:
        self._transport = transport
        self._request_type = request_type
        self._peer = transport.peer()
        self._requests: SimpleQueue[Any] = SimpleQueue()
        self._responses: SimpleQueue[R | Exception] = SimpleQueue()
        self._ending: RiglineError | None = None
        call = transport.converse(iter(self._requests.get, None), request_type, response_type)
        self._finalizer = weakref.finalize(self, _end, call, self._requests, is_idle, os.getpid())
        # A Ctrl-C inside grpc's own `next` would leave the call unreadable, so a
        # thread reads it, and the caller only ever waits on a queue.
        threading.Thread(target=_read, args=(call, self._responses), daemon=True).start()

    def send(self, request: Q) -> None:
        self._transport.check_usable()
        self._peer.check(request)
        if self._ending is None:
            self._requests.put(request)

    def receive(self, timeout: float | None = None) -> R:
        """Raises `queue.Empty` if nothing comes in time."""
        if self._ending is None:
            self._transport.check_process()
            response = self._responses.get(timeout=timeout)
            if not isinstance(response, Exception):
                return response
            self._ending = self._ending or self._explain(response)
            self._finalizer()
        raise type(self._ending)(self._ending.code, self._ending.message)

    def close(self) -> None:
        if self._ending is None or isinstance(self._ending, ConnectionLost):
            self._ending = RiglineError("cancelled", "This stream is closed.")
        self._finalizer()

    def _explain(self, error: Exception) -> RiglineError:
        if isinstance(error, EOFError):
            address = self._transport.address
            return self._transport.lose(f"The server at {address} ended the stream.")
        return self._transport.translate(error, self._request_type)


def _read(call: Any, responses: SimpleQueue[Any]) -> None:
    try:
        for response in call:
            responses.put(response)
        responses.put(EOFError())
    except Exception as error:
        responses.put(error)


def _end(
    call: Call[Any], requests: SimpleQueue[Any], is_idle: Callable[[], bool], pid: int
) -> None:
    if os.getpid() == pid:
        if not is_idle():
            call.cancel()
        requests.put(None)
