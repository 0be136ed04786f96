"""gRPC calls, with every failure as a RiglineError.

grpc is imported on first use, so that a worker, which imports this package, never loads it.
"""

from __future__ import annotations

import os
import re
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Iterator, Sized
from queue import SimpleQueue
from typing import Any, TypeVar

from rigline._connection.forks import fork_error, unless_stuck_by_fork
from rigline._connection.tls import TLS
from rigline._connection.versions import Peer
from rigline._errors import ConnectionLost, RiglineError
from rigline._version import VERSION
from rigline._wire.messages import pb, pool

T = TypeVar("T")

RECONNECT_TIMEOUT = 60.0
KEEPALIVE = 20.0
# A request that brings its server down must not be sent for ever.
MOST_LOSSES = 5

_STARTS_AN_EPOCH = ("EndEpochStart", "SetLessonsRequest", "RollbackRequest")
_SECONDS_TO_CONNECT = 20
_SECONDS_FOR_A_TRY = 5
_SECONDS_BETWEEN_TRIES = 0.1
_OPTIONS = {
    "grpc.max_send_message_length": -1,
    "grpc.max_receive_message_length": -1,
    # A unary error travels as metadata, and may hold a traceback.
    "grpc.max_metadata_size": 64 << 10,
    "grpc.absolute_max_metadata_size": 128 << 10,
    # A restarted server should be found at once, whatever other channels have seen.
    "grpc.use_local_subchannel_pool": 1,
    "grpc.initial_reconnect_backoff_ms": 200,
    "grpc.max_reconnect_backoff_ms": 1000,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.enable_retries": 0,
}
_LOCAL = re.compile(r"unix:|(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1?\])(:|$)", re.IGNORECASE)
# How gRPC words a connection that ended under a call, whatever status it then picks.
_CUT_OFF = re.compile("RST_STREAM|Stream removed|GOAWAY|Socket closed", re.IGNORECASE)
_STATUS_CODES = {
    "CANCELLED": "cancelled",
    "DEADLINE_EXCEEDED": "unavailable",
    "INVALID_ARGUMENT": "invalid_argument",
    "NOT_FOUND": "not_found",
    "PERMISSION_DENIED": "not_allowed",
    "RESOURCE_EXHAUSTED": "invalid_argument",
    "UNAUTHENTICATED": "unauthenticated",
    "UNAVAILABLE": "unavailable",
}


class Transport:
    """A channel to one server, opened on first use.

    `private` says that this program started the server, and trusts it.
    """

    def __init__(
        self,
        address: str,
        token: str | None = None,
        private: bool = False,
        reconnect_timeout: float = RECONNECT_TIMEOUT,
        keepalive: float = KEEPALIVE,
        tls: TLS | None = None,
    ) -> None:
        self.address = address
        self._tls = tls
        self.private = private
        self.token = token
        # Nobody starts a private server again, so one try tells.
        self._reconnect_timeout = 0 if private else reconnect_timeout
        self._keepalive = keepalive
        self._has_connected = False
        self._metadata: tuple[tuple[str, str], ...] = (("rigline-version", VERSION),)
        if token:
            self._metadata += (("authorization", f"Bearer {token}"),)
        self._channel: Any = None
        self._peer: Peer | None = None
        # The process that opened the channel.
        self._pid: int | None = None
        self._opening = threading.Lock()
        self._closed = False

    def __reduce__(self) -> tuple[Any, ...]:
        patience = self._reconnect_timeout, self._keepalive
        return Transport, (self.address, self.token, self.private, *patience, self._tls)

    def peer(self, timeout: float | None = None) -> Peer:
        """Connects, if need be, and learns what the server understands."""
        self.check_usable()
        peer = self._peer
        if peer is None:
            seconds = min(timeout or _SECONDS_TO_CONNECT, _SECONDS_TO_CONNECT)
            peer = self._peer = unless_stuck_by_fork(lambda: self._greet(seconds))
            self._has_connected = True
        return peer

    def call(self, method: str, request: Any, timeout: float | None = None) -> Any:
        """Makes a unary call to a method such as "PolicyService.Act"."""

        def attempt() -> Any:
            self.peer(timeout).check(request)
            return self._unary(method, request, timeout)

        return self.persist(attempt) if timeout is None and self.key(request) else attempt()

    def key(self, request: Any) -> bool:
        """Gives a key to a request that starts an epoch. False if it cannot be safely repeated."""
        if request.DESCRIPTOR.name not in _STARTS_AN_EPOCH:
            return True
        if not self.persist(self.peer).knows(request.DESCRIPTOR.name, "key"):
            return False
        request.key = request.key or uuid.uuid4().hex
        return True

    def persist(self, attempt: Callable[[], T]) -> T:
        """Runs it again each time that the connection is lost and comes back."""
        losses = 0
        while True:
            try:
                return attempt()
            except ConnectionLost as lost:
                losses += 1
                self.await_return(lost, losses)

    def await_return(
        self, lost: ConnectionLost, losses: int, is_unwanted: Callable[[], bool] = bool
    ) -> Peer:
        """`losses` counts those that the caller has had in a row, this one included."""
        if not self._has_connected or losses > MOST_LOSSES:
            raise lost
        deadline = time.monotonic() + self._reconnect_timeout
        while not is_unwanted():
            try:
                return self.peer(max(deadline - time.monotonic(), _SECONDS_FOR_A_TRY))
            except ConnectionLost as error:
                if time.monotonic() >= deadline:
                    seconds = self._reconnect_timeout
                    waited = f" It was not back within {seconds:g} s (reconnect_timeout)."
                    message = error.message + (waited if seconds else "")
                    raise ConnectionLost(error.code, message) from None
            time.sleep(_SECONDS_BETWEEN_TRIES)
        raise RiglineError("cancelled", "The call was cancelled.")

    def subscribe(self, method: str, request: Any) -> Any:
        self.peer().check(request)
        return self._stub(self._channel.unary_stream, method)(request, metadata=self._metadata)

    def converse(self, method: str, requests: Iterator[Any]) -> Any:
        """The caller passes each request to `peer().check`, as `Stream` does."""
        self.peer()
        return self._stub(self._channel.stream_stream, method)(requests, metadata=self._metadata)

    def check_usable(self) -> None:
        if self._closed:
            raise RiglineError("unavailable", f"The connection to {self.address} is closed.")
        self.check_process()

    def check_process(self) -> None:
        if self._pid not in (None, os.getpid()):
            raise fork_error()

    def translate(self, error: Any, method: str | None = None) -> RiglineError:
        import grpc

        if not isinstance(error, grpc.RpcError):
            return RiglineError("internal", f"A call to {self.address} failed: {error!r}")
        failed: Any = error
        details, status = failed.details(), failed.code().name
        if code := dict(failed.trailing_metadata() or ()).get("rigline-code"):
            return RiglineError(code, details)
        if status == "UNIMPLEMENTED":
            if self._peer is not None:
                return self._peer.lacks(method or "this call")
            return RiglineError("unavailable", f"{self.address} is no Rigline server: {details}")
        code = _STATUS_CODES.get(status, "internal")
        # gRPC has a phrase of its own for a call that this side cancelled.
        is_dropped = code == "cancelled" and not self._closed and "Locally" not in details
        if code == "unavailable" or is_dropped or (code == "internal" and _CUT_OFF.search(details)):
            # A server that wants TLS, or a certificate, just hangs up.
            is_cut_short = not self._has_connected and "refused" not in details
            hint = " Check that tls= is as the server expects." if is_cut_short else ""
            return self.lose(f"Cannot reach the server at {self.address}: {details}{hint}")
        return RiglineError(code, f"A call to {self.address} failed: {details}")

    def lose(self, message: str) -> ConnectionLost:
        # What comes back at this address may be another version.
        self._peer = None
        return ConnectionLost("unavailable", message)

    def close(self) -> None:
        self._closed = True
        if os.getpid() == self._pid:
            with self._opening:
                self._channel.close()

    def _greet(self, timeout: float) -> Peer:
        import grpc

        options: dict[str, Any] = dict(_OPTIONS)
        if not self.private:
            for name in ("keepalive_time_ms", "keepalive_timeout_ms", "http2.ping_timeout_ms"):
                options[f"grpc.{name}"] = max(1, round(self._keepalive * 1000))
        if _LOCAL.match(self.address):
            options["grpc.enable_http_proxy"] = 0
        if self.address.startswith("unix:"):
            options["grpc.default_authority"] = "localhost"
        with self._opening:
            if self._channel is None:
                settings = list(options.items())
                self._channel = (
                    grpc.secure_channel(self.address, self._tls._credentials(), settings)
                    if self._tls
                    else grpc.insecure_channel(self.address, settings)
                )
                self._pid = os.getpid()
        request = pb.ListEnvironmentsRequest()
        listed = self._unary("EnvironmentService.ListEnvironments", request, timeout)
        return Peer(self.address, listed)

    def _unary(self, method: str, request: Any, timeout: float | None) -> Any:
        import grpc

        stub = self._stub(self._channel.unary_unary, method)
        try:
            return stub(request, metadata=self._metadata, timeout=timeout)
        except grpc.RpcError as error:
            raise self.translate(error, method) from None

    def _stub(self, kind: Any, name: str) -> Any:
        self.check_usable()
        service, _, method_name = name.partition(".")
        method = pool.FindServiceByName(f"rigline.v1.{service}").methods_by_name[method_name]
        return kind(
            f"/rigline.v1.{service}/{method_name}",
            request_serializer=getattr(pb, method.input_type.name).SerializeToString,
            response_deserializer=getattr(pb, method.output_type.name).FromString,
        )


class Stream:
    """A bidirectional call, which ends when this object is closed or dropped.

    If `unanswered` is given and is empty by then, the call ends politely. A server takes a
    cancelled call for a client that has gone, and keeps no workers for it.
    """

    def __init__(self, transport: Transport, method: str, unanswered: Sized | None = None) -> None:
        self._transport = transport
        self._method = method
        self._peer = transport.peer()
        self._requests: SimpleQueue[Any] = SimpleQueue()
        self._responses: SimpleQueue[Any] = SimpleQueue()
        self._ending: RiglineError | None = None
        call = transport.converse(method, iter(self._requests.get, None))
        ending = (call, self._requests, unanswered, os.getpid())
        self._finalizer = weakref.finalize(self, _end, *ending)
        # A Ctrl-C inside grpc's own `next` would leave the call unreadable, so a
        # thread reads it, and the caller only ever waits on a queue.
        threading.Thread(target=_read, args=(call, self._responses), daemon=True).start()

    def send(self, request: Any) -> None:
        self._transport.check_usable()
        self._peer.check(request)
        if self._ending is None:
            self._requests.put(request)

    def receive(self, timeout: float | None = None) -> Any:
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
        return self._transport.translate(error, self._method)


def _read(call: Any, responses: SimpleQueue[Any]) -> None:
    try:
        for response in call:
            responses.put(response)
        responses.put(EOFError())
    except Exception as error:
        responses.put(error)


def _end(call: Any, requests: SimpleQueue[Any], unanswered: Sized | None, pid: int) -> None:
    if os.getpid() == pid:
        if unanswered is None or len(unanswered) > 0:
            call.cancel()
        requests.put(None)
